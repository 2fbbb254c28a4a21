package docs

import (
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/collage/collage/internal/testutil/apitest"
)

// overview returns the code in a package's doc comment. Only prose ends a block, as in go doc.
func overview(t *testing.T, p apitest.Package) (blocks []passage) {
	_, dir, _ := strings.Cut(p.ImportPath, "/collage/")
	for _, name := range p.GoFiles {
		name, files := path.Join(dir, name), token.NewFileSet()
		file, err := parser.ParseFile(files, name, read(t, name), parser.PackageClauseOnly|parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		if file.Doc == nil {
			continue
		}
		inside := false
		for i, line := range strings.Split(file.Doc.Text(), "\n") {
			code := strings.HasPrefix(line, "\t")
			if code && !inside {
				blocks = append(blocks, passage{file: name, line: files.Position(file.Doc.Pos()).Line + i})
			}
			if inside = code || inside && line == ""; inside {
				blocks[len(blocks)-1].text += strings.TrimPrefix(line, "\t") + "\n"
			}
		}
	}
	return blocks
}

// isExcerpt reports whether a block stands in a Go file that its page links to, however it is indented.
func isExcerpt(t *testing.T, p page, block passage) bool {
	flat := func(text string) string { return strings.ReplaceAll(text, "\t", "") }
	for _, line := range p.prose {
		for _, target := range targets(line) {
			if strings.HasSuffix(target, ".go") && strings.Contains(flat(read(t, target)), flat(block.text)) {
				return true
			}
		}
	}
	return false
}

// samples are blocks that begin on line 10 of p.md, each with the fault that it must have, if any.
var samples = []struct{ code, fault string }{
	{"n, err := co.Start(ctx, co.Config{})\nn, err := co.Start(ctx, co.Config{})", ""},
	{"import \"strings\"\nimport \"fmt\"\n\nfmt.Println(node.Name())", ""},
	{"type T int\n\nfunc (T) Name() string { return node.Name() }", ""},
	{"node.Close()\nco.Begin(ctx)", "^p.md:11: undefined: co.Begin"},
	{"node.Quit()", "^p.md:10: node.Quit undefined"},
	{"nowhere.Close()", "^p.md:10: undefined: nowhere"},
	{"_ = co.Config{Port: 1}", "^p.md:10: unknown field Port"},
	{"node.Connect(ctx, 4242)", "^p.md:10: cannot use 4242"},
	{"node.Connect(`host`)", "^p.md:10: not enough arguments"},
	{"n := co.Start(ctx, co.Config{})", "^p.md:10: assignment mismatch"},
	{"n := node.Name()\nn := node.Peers()", "^p.md:11: cannot use node.Peers"},
	{"node.Name", "^p.md:10: .* is not used"},
	{"import \"strings\"\n\nstrings.Shout()", "^p.md:12: undefined: strings.Shout"},
	{"import \"github.com/collage/collage/gone\"", "^p.md:10: could not import"},
	{"import \"github.com/collage/collage/internal/encoding/wire\"", "^p.md:10: .*users can't import"},
	{"func f() {\n\tnode.Quit()\n}", "^p.md:11: node.Quit undefined"},
	{"node.Close()\nnode.Close(...)", "^p.md:11: expected operand"},
	{"package main\nfunc main() {}", ""},
	{"package main\nfunc main() { node.Close() }", "^p.md:11: undefined: node"},
	{"package main\nfunc main() { n := 1 }", "^p.md:11: declared and not used"},
	{"package main\nimport \"os\"\nfunc main() {}", "^p.md:11: .*imported and not used"},
}

func TestTheCodeCompiles(t *testing.T) {
	public := apitest.Public(t)
	var blocks []passage
	for _, p := range manual(t) {
		blocks = append(blocks, slices.DeleteFunc(p.code, func(block passage) bool { return isExcerpt(t, p, block) })...)
	}
	inManual := len(blocks)
	for _, p := range public {
		blocks = append(blocks, overview(t, p)...)
	}
	written := len(blocks)
	t.Logf("%d blocks in the manual, and %d in overviews", inManual, written-inManual)
	if inManual == 0 || written == inManual {
		t.Error("the code was not found")
	}

	// The samples go with the rest, since go list takes most of the time.
	for _, sample := range samples {
		blocks = append(blocks, passage{file: "p.md", line: 10, text: sample.code + "\n"})
	}
	faults := compile(t, public, blocks)
	report(t, slices.Concat(faults[:written]...))
	for i, sample := range samples {
		expect(t, sample.code, faults[written+i], sample.fault)
	}

	preludes, err := filepath.Glob("testdata/*.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range preludes {
		uses := func(block passage) bool { return preludeOf(block) == filepath.ToSlash(name) }
		if filepath.Base(name) != "common.go" && !slices.ContainsFunc(blocks, uses) {
			t.Errorf("no block uses %s", name)
		}
	}
}

func TestTheFirstProgramIsHello(t *testing.T) {
	const hello = "examples/hello/main.go"
	code := parsePage("README.md", read(t, "README.md")).code
	if len(code) == 0 {
		t.Fatal("the README has no program")
	}
	// The README leaves out the file's doc comment.
	source := read(t, hello)
	if at := declaresPackage.FindStringIndex(source); at == nil || source[at[0]:] != code[0].text {
		t.Error(code[0].fault("the program differs from %s", hello))
	}
}
