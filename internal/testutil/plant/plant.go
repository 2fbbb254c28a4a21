// Package plant puts a bug into a build, to show that a test can fail. The sources stay as they are.
package plant

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Overlay returns an argument for go's -overlay flag, with which the one place where file says right says wrong.
func Overlay(t testing.TB, file, right, wrong string) string {
	t.Helper()
	file, err := filepath.Abs(file)
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(file)
	if n := strings.Count(string(source), right); err != nil || n != 1 {
		t.Fatalf("the bug no longer applies: %s has %q %d times (%v)", file, right, n, err)
	}
	dir := t.TempDir()
	changed, overlay := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json")
	replace, err := json.Marshal(map[string]any{"Replace": map[string]string{file: changed}})
	if err := errors.Join(err, os.WriteFile(overlay, replace, 0o644),
		os.WriteFile(changed, []byte(strings.Replace(string(source), right, wrong, 1)), 0o644)); err != nil {
		t.Fatal(err)
	}
	return overlay
}
