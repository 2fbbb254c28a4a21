// Package operator_test checks the web pages in Chromium, and the example installation with promtool and systemd.
// It is a module of its own, so that the browser's driver stays out of the library's go.mod.
package operator_test

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var wall, collage string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "operator")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if out, err := exec.Command("go", "build", "-C", "../..", "-buildvcs=false", "-o", dir, "./examples/wall", "./cmd/collage").CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, out)
	}
	wall, collage = filepath.Join(dir, "wall"), filepath.Join(dir, "collage")
	m.Run()
}

func needs(t *testing.T, program, from string) string {
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skipf("needs %s (apt-get install %s)", program, from)
	}
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
