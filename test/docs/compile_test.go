package docs

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/collage/collage/internal/testutil/apitest"
)

// standard are the packages that a fragment may use without an import, beside the public ones.
var standard = []string{
	"context", "crypto/tls", "errors", "flag", "fmt", "io", "log", "log/slog", "net", "net/http", "os", "os/signal",
	"runtime", "testing", "time",
}

var (
	declaresPackage = regexp.MustCompile(`(?m)^\s*package \w`)
	declaresFunc    = regexp.MustCompile(`(?m)^func (\(.*?\) )?\w+[(\[]`)
	// A fragment leaves out what it would do with its results, and may show alternatives side by side.
	forgiven = regexp.MustCompile(`^declared and not used: |^"\S+" imported (as \w+ )?and not used$|` +
		`^no new variables on left side of :=$`)
)

// A unit is a block with all that it is compiled with.
type unit struct {
	files    []*ast.File
	fragment bool
	faults   []string
}

type compiler struct {
	t        *testing.T
	files    *token.FileSet
	implicit []string // import paths
}

// compile returns the faults of each block.
func compile(t *testing.T, public []apitest.Package, blocks []passage) [][]string {
	c := compiler{t: t, files: token.NewFileSet(), implicit: slices.Clone(standard)}
	for _, p := range public {
		c.implicit = append(c.implicit, p.ImportPath)
	}
	var units []*unit
	paths := map[string]bool{}
	for _, block := range blocks {
		u := c.parse(block)
		units = append(units, u)
		for _, file := range u.files {
			for _, spec := range file.Imports {
				paths[importPath(spec)] = true
			}
		}
	}
	load := apitest.Importer(t, slices.Collect(maps.Keys(paths))...)
	var faults [][]string
	for _, u := range units {
		if len(u.faults) == 0 {
			config := types.Config{Importer: load, Error: u.note}
			_, _ = config.Check("main", c.files, u.files, nil) // each error has gone to note
		}
		faults = append(faults, u.faults)
	}
	return faults
}

func importPath(spec *ast.ImportSpec) string { return strings.Trim(spec.Path.Value, "\"`") }

func (u *unit) note(err error) {
	if e, ok := errors.AsType[types.Error](err); !ok || !u.fragment || !forgiven.MatchString(e.Msg) {
		u.faults = append(u.faults, err.Error())
	}
}

func (c *compiler) parse(block passage) *unit {
	u := &unit{fragment: !declaresPackage.MatchString(block.text)}
	sources := []string{from(block, 0)}
	if u.fragment {
		sources = append(c.preludes(block), c.wrap(block))
	}
	for _, source := range sources {
		file, err := parser.ParseFile(c.files, "", source, parser.SkipObjectResolution)
		if err != nil {
			u.note(err)
			continue
		}
		u.files = append(u.files, file)
	}
	return u
}

// from is a block's text from an offset on, with a directive that makes errors name its page and line.
func from(block passage, offset int) string {
	line := block.line + strings.Count(block.text[:offset], "\n")
	return fmt.Sprintf("\n//line %s:%d\n%s", block.file, line, block.text[offset:])
}

// wrap makes a file of a fragment, which has any imports of its own and then either declarations or statements.
func (c *compiler) wrap(block passage) string {
	const clause = "package main;"
	files := token.NewFileSet()
	head, err := parser.ParseFile(files, "", clause+block.text, parser.ImportsOnly)
	if err != nil {
		return clause + from(block, 0) // which fails in the same way, at the page's line
	}
	source := clause
	for _, implicit := range c.implicit {
		if !slices.ContainsFunc(head.Imports, func(own *ast.ImportSpec) bool {
			return own.Name == nil && path.Base(importPath(own)) == path.Base(implicit)
		}) {
			source += fmt.Sprintf("import %q;", implicit)
		}
	}
	if declaresFunc.MatchString(block.text) {
		return source + from(block, 0)
	}
	imports := block
	imports.text = block.text[:max(0, files.Position(head.End()).Offset-len(clause))]
	return source + from(imports, 0) + "\nfunc _() error {" + from(block, len(imports.text)) + "\nreturn nil }"
}

// preludeOf is named after a block's page, or its package.
func preludeOf(block passage) string {
	name, onPage := strings.CutSuffix(block.file, ".md")
	if !onPage {
		name = path.Dir(name)
	}
	return "testdata/" + path.Base(name) + ".go"
}

func (c *compiler) preludes(block passage) (sources []string) {
	for _, name := range []string{"testdata/common.go", preludeOf(block)} {
		text, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			c.t.Fatal(err)
		}
		sources = append(sources, from(passage{file: name, line: 1, text: string(text)}, 0))
	}
	return sources
}
