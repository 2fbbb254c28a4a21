// Package apitest loads the module's public packages as a user's compiler sees them.
package apitest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Module starts the path of each package.
const Module = "github.com/collage/collage/"

// A Package is what go list says of one.
type Package struct {
	ImportPath, Name string
	Dir              string
	GoFiles          []string
	Export           string // the file with its export data
	Error            *struct{ Err string }
}

func list(t testing.TB, args ...string) (packages []Package) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "list", "-e", "-json=ImportPath,Name,Dir,GoFiles,Export,Error")
	cmd.Args = append(cmd.Args, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	for stream := json.NewDecoder(bytes.NewReader(out)); err == nil && stream.More(); {
		packages = append(packages, Package{})
		err = stream.Decode(&packages[len(packages)-1])
	}
	if err != nil {
		t.Fatal("go list:", err)
	}
	return packages
}

func isInternal(path string) bool { return strings.Contains("/"+path+"/", "/internal/") }

// Public lists the packages that users can import.
func Public(t testing.TB) []Package {
	t.Helper()
	public := slices.DeleteFunc(list(t, "-find", Module+"..."), func(p Package) bool {
		return p.Name == "main" || len(p.GoFiles) == 0 || isInternal(p.ImportPath)
	})
	for _, p := range public {
		// go test does not see what go list reads, and would keep a cached pass when the API changes.
		if _, err := os.ReadDir(p.Dir); err != nil {
			t.Fatal(err)
		}
	}
	return public
}

// Importer compiles the packages at paths, and imports them from their export data.
func Importer(t testing.TB, paths ...string) types.Importer {
	t.Helper()
	compiled := map[string]Package{}
	for _, p := range list(t, append([]string{"-export", "-deps", "--"}, paths...)...) {
		compiled[p.ImportPath] = p
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		switch p := compiled[path]; {
		case isInternal(path):
			return nil, fmt.Errorf("users can't import %s", path)
		case p.Error != nil:
			return nil, errors.New(p.Error.Err)
		case p.Export == "":
			return nil, fmt.Errorf("%s was not compiled: try go build", path)
		default:
			return os.Open(p.Export)
		}
	})
}
