package flagtext

import (
	"io/fs"
	"os"
	"strings"
	"testing"
)

func TestEachPhraseIsStillTheLibrarys(t *testing.T) {
	var source strings.Builder
	root := os.DirFS("../..")
	err := fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") && !strings.Contains(name, "flagtext") {
			text, _ := fs.ReadFile(root, name)
			source.Write(text)
		}
		return err
	})
	for i := 0; i < len(phrases); i += 2 {
		if !strings.Contains(source.String(), phrases[i]) {
			t.Errorf("no message has %q: %v", phrases[i], err)
		}
	}
}
