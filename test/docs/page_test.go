// Package docs holds README.md, doc/ and the public packages' overviews to the code: their Go compiles,
// their links lead somewhere, and the tests that they cite exist.
//
// A block that is no whole program may use the names in testdata/common.go, and those in the file there
// that is named after its page or package. One that is an excerpt of a source file which its page links to is not compiled here.
package docs

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

const root = "../.."

var repository = os.DirFS(root)

// A passage is a line of prose, or the inside of a fenced block.
type passage struct {
	file     string
	line     int
	language string
	text     string
}

func (p passage) fault(format string, args ...any) string {
	return fmt.Sprintf("%s:%d: %s", p.file, p.line, fmt.Sprintf(format, args...))
}

type page struct {
	name               string
	prose, code, other []passage // code is Go, and other the remaining blocks
	faults             []string
}

var (
	fence       = regexp.MustCompile("^\\s*(```+|~~~+)\\s*(\\S*)")
	looksLikeGo = regexp.MustCompile(`(?m) := |^\s*(package \w+$|func \w+\(|import [("_])`)
)

// parsePage takes it for a fault if Go stands where it would not be compiled.
func parsePage(name, text string) page {
	p := page{name: name}
	var block passage
	closing, number := "", 0
	for line := range strings.Lines(text) {
		number++
		here := passage{file: name, line: number, text: line}
		switch mark := fence.FindStringSubmatch(line); {
		case closing == "" && mark != nil:
			closing, block = mark[1], passage{file: name, line: number + 1, language: strings.ToLower(mark[2])}
		case closing == "":
			p.prose = append(p.prose, here)
			indented := strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t")
			if strings.Contains(line, "```") || indented && looksLikeGo.MatchString(line) {
				p.faults = append(p.faults, here.fault("code needs a fence on a line of its own"))
			}
		case mark == nil || mark[2] != "" || !strings.HasPrefix(mark[1], closing):
			block.text += line
		case block.language == "go" || block.language == "golang":
			closing, p.code = "", append(p.code, block)
		default:
			closing, p.other = "", append(p.other, block)
			if looksLikeGo.MatchString(block.text) {
				p.faults = append(p.faults, block.fault("the block looks like Go, but is not marked so"))
			}
		}
	}
	if closing != "" {
		p.faults = append(p.faults, block.fault("the block is never closed"))
	}
	return p
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// manual returns the README, the manual's index, and then its pages.
func manual(t *testing.T) (pages []page) {
	t.Helper()
	names, err := fs.Glob(repository, "doc/*/*.md")
	if err != nil || len(names) == 0 {
		t.Fatalf("found %d pages: %v", len(names), err)
	}
	for _, name := range append([]string{"README.md", "doc/README.md"}, names...) {
		pages = append(pages, parsePage(name, read(t, name)))
	}
	return pages
}

func report(t *testing.T, faults []string) {
	t.Helper()
	for _, fault := range faults {
		t.Error(fault)
	}
}

// expect wants no fault if pattern is empty, and else a first one that matches it.
func expect(t *testing.T, input string, faults []string, pattern string) {
	t.Helper()
	if (pattern == "") != (len(faults) == 0) || pattern != "" && !regexp.MustCompile(pattern).MatchString(faults[0]) {
		t.Errorf("%q: got %q, want %q", input, faults, pattern)
	}
}

func TestNoBlockIsPassedOver(t *testing.T) {
	for _, p := range manual(t) {
		report(t, p.faults)
	}
	for _, c := range []struct {
		text   string
		blocks int
		fault  string
	}{
		{"```go\nf()\n```\n```sh\nls\n```\n~~~Go\ng()\n~~~\n", 2, ""},
		{"1. Step\n\n   ```go\n   f()\n   ```\n", 1, ""},
		{"Text\n```\nx := f()\n```\n", 0, "p.md:3: .*not marked"},
		{"Text\n\n    x := f()\n", 0, "p.md:3: .*fence"},
		{"> ```go\n> f()\n> ```\n", 0, "p.md:1: .*fence"},
		{"```go\nf()\n", 0, "p.md:2: .*never closed"},
	} {
		p := parsePage("p.md", c.text)
		expect(t, c.text, p.faults, c.fault)
		if len(p.code) != c.blocks {
			t.Errorf("%q has %d blocks of Go, want %d", c.text, len(p.code), c.blocks)
		}
	}
}
