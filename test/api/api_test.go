package api

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"github.com/collage/collage/internal/testutil/apitest"
	"github.com/collage/collage/internal/testutil/recorded"
)

func TestTheAPIKeepsItsRecord(t *testing.T) {
	var public []string
	for _, p := range apitest.Public(t) {
		public = append(public, p.ImportPath)
	}
	load := apitest.Importer(t, public...)

	var lines []string
	for _, path := range public {
		pkg, err := load.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, features(pkg)...)
	}
	for _, line := range lines {
		if strings.Contains(line, "internal/") {
			t.Errorf("users can't name a type in %s", line)
		}
	}
	recorded.Check(t, "../../api/go.txt", lines)
}

func TestOnlyABreakLosesALine(t *testing.T) {
	describe := func(source string) []string {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "", "package p;"+source, 0)
		if err != nil {
			t.Fatal(err)
		}
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return features(pkg)
	}
	for _, c := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F(a int) {}", "func F(b int) {}; func G() {}", false},
		{"func F(int) {}", "func F(int, ...int) {}", true},
		{"func F([]int) {}", "func F(...int) {}", true},
		{"func F[T any]() {}", "func F[T comparable]() {}", true},
		{"const C = 1", "const C = 2", true},
		{"var V error", "var v error", true},
		{"type T struct{ A int }", "type T struct{ A, B int }", false},
		{"type T struct{ A int }", "type T struct{ A int64 }", true},
		{"type T struct{ A int }", "type T struct{ A int; B []int }", true},
		{"type T struct{ A int `json:\"a\"` }", "type T struct{ A int }", true},
		{"type T int; func (T) M() {}", "type T int; func (*T) M() {}", true},
		{"type I interface{ M() }", "type I interface{ M(); N() }", true},
		{"type I interface{ M() }", "type I interface{ M(int) }", true},
		{"type I interface{ m() }", "type I interface{ m(); N() }", false},
		{"type A = int", "type A int", true},
	} {
		after := describe(c.after)
		lost := slices.DeleteFunc(describe(c.before), func(line string) bool { return slices.Contains(after, line) })
		if len(lost) > 0 != c.breaks {
			t.Errorf("from %q to %q loses %q", c.before, c.after, lost)
		}
	}
}
