package release_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const root = "../.."

// A build is the programs of one tree.
type build struct{ name, dir string }

func (b build) program(name string) string {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(b.dir, name)
}

func run(t *testing.T, dir, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(os.Environ(), "GOWORK=off", "GIT_TERMINAL_PROMPT=0")
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &stderr)
	}
	return out, err
}

func compile(t *testing.T, name, tree string) build {
	b := build{name, t.TempDir()}
	// With -trimpath the build cache serves a release in any folder.
	if _, err := run(t, tree, "go", "build", "-trimpath", "-buildvcs=false", "-o", b.dir, "./test/release/member", "./examples/wall"); err != nil {
		t.Fatalf("build %s: %v", name, err)
	}
	return b
}

// checkOut returns a release's tree, with today's member program in it.
func checkOut(t *testing.T, r release) string {
	archive, err := run(t, root, "git", "archive", r.commit)
	if err != nil {
		// Not every server gives out a commit by its id.
		_, byID := run(t, root, "git", "fetch", "--no-tags", "origin", r.commit)
		var whole error
		if byID != nil {
			_, whole = run(t, root, "git", "fetch", "--no-tags", "--unshallow", "origin")
		}
		if archive, err = run(t, root, "git", "archive", r.commit); err != nil {
			t.Fatalf("this checkout lacks the release %q, commit %s, and could not fetch it. Use a clone with the full history.\n%v",
				r.name, r.commit, errors.Join(err, byID, whole))
		}
	}
	tree := t.TempDir()
	member := filepath.Join(tree, "test", "release", "member")
	if err := errors.Join(extract(archive, tree), os.RemoveAll(member), os.CopyFS(member, os.DirFS("member"))); err != nil {
		t.Fatal(err)
	}
	return tree
}

func extract(archive []byte, dir string) error {
	tree, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer tree.Close()
	for r := tar.NewReader(bytes.NewReader(archive)); ; {
		h, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case h.Typeflag == tar.TypeDir:
			err = tree.MkdirAll(filepath.Clean(h.Name), 0o755)
		case h.Typeflag == tar.TypeReg:
			var data []byte
			if data, err = io.ReadAll(r); err == nil {
				err = tree.WriteFile(h.Name, data, 0o644)
			}
		}
		if err != nil {
			return err
		}
	}
}
