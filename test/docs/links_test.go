package docs

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeSpan  = regexp.MustCompile("`[^`]*`")
	link      = regexp.MustCompile(`(?:\]\(|^\[[^\]]+\]: +)([^)\s]+)`)
	heading   = regexp.MustCompile(`^#+ +(.*\S)`)
	notInSlug = regexp.MustCompile(`\]\(.*?\)|[^\pL\pN _-]`)
)

// targets returns the relative links of a line, with their paths from the root.
func targets(line passage) (found []string) {
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line.text, ""), -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			found = append(found, line.file+target)
		case !strings.Contains(target, ":"):
			found = append(found, path.Join(path.Dir(line.file), target))
		}
	}
	return found
}

// anchors names a page's headings as GitHub does.
func anchors(p page) (names []string) {
	seen := map[string]int{}
	for _, line := range p.prose {
		if match := heading.FindStringSubmatch(line.text); match != nil {
			slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
			names = append(names, strings.TrimSuffix(fmt.Sprint(slug, "-", seen[slug]), "-0"))
			seen[slug]++
		}
	}
	return names
}

func brokenLinks(tree fs.FS, p page) (faults []string) {
	for _, line := range p.prose {
		for _, target := range targets(line) {
			name, anchor, anchored := strings.Cut(target, "#")
			if _, err := fs.Stat(tree, name); err != nil {
				faults = append(faults, line.fault("there is no %s", name))
			} else if anchored {
				text, err := fs.ReadFile(tree, name)
				if err != nil || !slices.Contains(anchors(parsePage(name, string(text))), anchor) {
					faults = append(faults, line.fault("%s has no heading #%s", name, anchor))
				}
			}
		}
	}
	return faults
}

func TestLinksResolve(t *testing.T) {
	for _, p := range manual(t) {
		report(t, brokenLinks(repository, p))
	}
	tree := fstest.MapFS{
		"a.png":    {},
		"doc/p.md": {Data: []byte("# A `b`, at 60 Hz\n## Use\n## Use\n```sh\n# comment\n```\n")},
	}
	for text, fault := range map[string]string{
		"![a](../a.png), [b](#a-b-at-60-hz), [c](p.md#use-1), [d](https://example.org), `f[T](x)`": "",

		"[a](p.md)\n[b](q.md)": "^doc/p.md:2: there is no doc/q.md",
		"[a]: a.png":           "there is no doc/a.png",
		"[a](#use-2)":          "no heading #use-2",
		"[a](p.md#comment)":    "no heading #comment",
	} {
		expect(t, text, brokenLinks(tree, parsePage("doc/p.md", text)), fault)
	}
}

func TestTheIndexListsEachPage(t *testing.T) {
	pages := manual(t)
	var listed []string
	for _, line := range pages[1].prose {
		if strings.HasPrefix(line.text, "|") {
			listed = append(listed, targets(line)...)
		}
	}
	for _, p := range pages[2:] {
		if !slices.Contains(listed, p.name) {
			t.Errorf("the index lacks %s", p.name)
		}
	}
	if loose, err := fs.Glob(repository, "doc/*.md"); err != nil || len(loose) != 1 {
		t.Errorf("only the index is outside the folders, but there are %q: %v", loose, err)
	}
}
