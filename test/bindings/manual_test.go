package bindings_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Each C++ and Python block of the manual is a program, whose last comment is what it prints.
func TestTheManualsPrograms(t *testing.T) {
	ran := map[string]bool{}
	check(t, filepath.WalkDir(root+"/doc", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".md" {
			return err
		}
		page, err := os.ReadFile(name)
		for _, block := range regexp.MustCompile("(?s)```(cpp|python)\n([^`]*(?://|#) ([^\n`]*)[^`]*)```").FindAllStringSubmatch(string(page), -1) {
			source := filepath.Join(t.TempDir(), "main."+block[1])
			check(t, os.WriteFile(source, []byte(block[2]), 0o600))
			command := []string{python(t), "-B", source}
			if ran[block[1]] = true; block[1] == "cpp" {
				command = []string{compile(t, source)}
			}
			if out, err := run(nil, command...); err != nil || strings.TrimSpace(out) != block[3] {
				t.Errorf("%s: got %s %v, want %s", name, out, err, block[3])
			}
		}
		return err
	}))
	if len(ran) != 2 {
		t.Errorf("found only %v", ran)
	}
}
