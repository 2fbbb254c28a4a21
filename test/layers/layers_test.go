// Package layers_test keeps the module's imports running downward.
package layers_test

import (
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	module = "github.com/collage/collage"
	root   = "../.."
)

// house lists the rooms floor by floor, from the ground up. A package may import
// its own room and any lower floor. A room ending in "/..." holds a whole tree;
// any other holds one package and the internal tree beneath it.
var house = [][]string{
	{"internal/wait", "internal/errno", "internal/reorder", "internal/webguard", "internal/metrics", "internal/flagtext", "internal/safetext", "internal/encoding/..."},
	{"internal/transport/...", "internal/gpu/...", "internal/lineage"},
	{"internal/fault", "connection", "internal/gpu/device/host", "internal/gpu/device/opencl", "internal/gpu/device/cuda"},
	{"internal/transport/udp", "internal/transport/address"},
	{"internal/transport/group"},
	{"multicast", "rdma", "internal/link"},
	{"internal/fanout"},
	{"internal/node"},
	{"internal/service/command", "internal/service/directory"},
	{"internal/attach"},
	{"internal/service/replication/...", "internal/service/barrier/...", "internal/service/queue/...", "internal/service/election/...", "internal/service/condition"},
	{"co"},
	{"object", "co/launch", "co/discovery", "co/coproc", "co/cotest", "co/elect"},
	{"barrier", "object/queue", "object/blob", "co/launch/pmix"},
	{"object/record", "internal/health"},
	{"co/monitor"},
	{"internal/operate"},
	{"cmd/...", "bindings/...", "examples/...", "internal/testutil/...", "test/..."},
}

// locate returns the most specific room that holds pkg, or "" if none does.
func locate(pkg string) (room string, floor int) {
	for f, rooms := range house {
		for _, r := range rooms {
			tree, whole := strings.CutSuffix(r, "/...")
			if !whole {
				tree += "/internal"
			}
			if (pkg == r || strings.HasPrefix(pkg+"/", tree+"/")) && len(r) > len(strings.TrimSuffix(room, "/...")) {
				room, floor = r, f
			}
		}
	}
	return room, floor
}

func inspect(tree fs.FS) (files int, faults []string, err error) { return walk(tree, inspectFile) }

// walk checks the sources whatever their build tags, so that one system checks
// all. Tests are exempt: they may use fixtures from above, such as co/cotest.
func walk(tree fs.FS, check func(name string, source []byte) ([]string, error)) (files int, faults []string, err error) {
	err = fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case d.IsDir():
			_, err := fs.Stat(tree, name+"/go.mod")
			if err == nil || d.Name() == "testdata" || strings.ContainsAny(d.Name()[:1], "._") {
				return fs.SkipDir
			}
			return nil
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		files++
		found, err := check(name, source)
		faults = append(faults, found...)
		return err
	})
	return files, faults, err
}

func imports(name string, source []byte) (paths []string, err error) {
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	if err != nil {
		return nil, err
	}
	for _, spec := range file.Imports {
		imported, err := strconv.Unquote(spec.Path.Value)
		if err != nil {
			return nil, err
		}
		paths = append(paths, imported)
	}
	return paths, nil
}

func inspectFile(name string, source []byte) (faults []string, err error) {
	room, floor := locate(path.Dir(name))
	if room == "" {
		return []string{name + ": its package has no room in the house: add one, or move it under internal/"}, nil
	}
	paths, err := imports(name, source)
	if err != nil {
		return nil, err
	}
	for _, imported := range paths {
		if imported == "C" && path.Dir(name) != "bindings/c" {
			faults = append(faults, name+": uses cgo")
		}
		if pkg, ours := strings.CutPrefix(imported, module+"/"); ours {
			if r, f := locate(pkg); r == "" || r != room && f >= floor {
				faults = append(faults, fmt.Sprintf("%s: imports %s, which is not below %s", name, pkg, room))
			}
		}
	}
	return faults, nil
}

func TestImportsRunDownward(t *testing.T) {
	files, faults, err := inspect(os.DirFS(root))
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
	for _, fault := range faults {
		t.Error(fault)
	}
}

func TestInspectFindsFaults(t *testing.T) {
	for _, c := range []struct {
		file, imports, fault string
	}{
		{"barrier/a.go", module + "/object", ""},
		{"co/a.go", module + "/internal/node", ""},
		{"internal/node/a.go", module + "/multicast", ""},
		{"internal/encoding/codec/a.go", module + "/internal/encoding/buffer", ""},
		{"rdma/a.go", module + "/rdma/internal/transport/verbs", ""},
		{"examples/wall/a.go", module + "/examples/internal/obj", ""},
		{"multicast/a.go", module + "/internal/transport/group", ""},
		{"internal/transport/group/a.go", module + "/internal/transport/rsp", ""},
		{"internal/transport/rsp/a.go", module + "/internal/transport/udp", "not below"},
		{"internal/link/a.go", module + "/internal/node", "not below"},
		{"object/a.go", module + "/internal/testutil/nettrap", "not below"},
		{"internal/transport/group/a.go", module + "/multicast", "not below"},
		{"co/a_test.go", module + "/co/cotest", ""},
		{"co/a_windows.go", module + "/object", "not below"},
		{"multicast/a.go", module + "/rdma", "not below"},
		{"connection/a.go", module + "/internal/node", "not below"},
		{"internal/node/a.go", module + "/co", "not below"},
		{"internal/nodes/a.go", module + "/connection", "no room"},
		{"object/a.go", module + "/object/queue", "not below"},
		{"object/blob/a.go", module + "/co/coproc", ""},
		{"co/coproc/a.go", module + "/internal/gpu/device/cuda", ""},
		{"internal/gpu/device/opencl/a.go", module + "/internal/gpu/device", ""},
		{"internal/gpu/device/a.go", module + "/internal/gpu/device/host", "not below"},
		{"internal/gpu/device/cuda/a.go", module + "/internal/gpu/device/opencl", "not below"},
		{"co/coproc/a.go", module + "/object/blob", "not below"},
		{"util/a.go", "fmt", "no room"},
		{"co/extra/a.go", "fmt", "no room"},
		{"rdma/a.go", "C", "cgo"},
	} {
		source := fmt.Appendf(nil, "package p\nimport %q\n", c.imports)
		_, faults, err := inspect(fstest.MapFS{c.file: {Data: source}})
		got := strings.Join(faults, "; ")
		if err != nil || (got == "") != (c.fault == "") || !strings.Contains(got, c.fault) {
			t.Errorf("%s importing %s: got %q, %v; want %q", c.file, c.imports, got, err, c.fault)
		}
	}
}

// optIn are the public packages that load drivers.
var optIn = []string{"co/coproc", "co/launch/pmix", "object/blob", "rdma"}

// purego links the C library even without cgo, so either would cost users their static binary.
func TestOnlyOptInPackagesLinkC(t *testing.T) {
	for _, system := range []string{"linux", "darwin", "windows"} {
		links := linksC(t, system)
		for _, pkg := range []string{"co", "object", "barrier"} {
			if _, listed := links[pkg]; !listed {
				t.Fatalf("go list for %s does not reach %s", system, pkg)
			}
		}
		for pkg, through := range links {
			top, _, _ := strings.Cut(pkg, "/")
			public := top != "cmd" && top != "bindings" && top != "examples" && top != "test" && !strings.Contains("/"+pkg+"/", "/internal/")
			switch opted := slices.Contains(optIn, pkg); {
			case public && !opted && through != "":
				t.Errorf("on %s, %s pulls in %s, which links C", system, pkg, through)
			case opted && system == "linux" && through == "":
				t.Errorf("%s loads a driver, but no C was found in it", pkg)
			}
		}
	}
}

// linksC maps each package of the module to a dependency that links C, or to "".
func linksC(t *testing.T, system string) map[string]string {
	list := exec.CommandContext(t.Context(), "go", "list", "-deps",
		"-f", `{{if not .Standard}}{{.ImportPath}} {{len .CgoFiles}} {{join .Deps " "}}{{end}}`, "./...")
	list.Dir = root
	// With cgo off, the files that use it would be left out of the list.
	list.Env = append(os.Environ(), "GOOS="+system, "GOARCH=amd64", "CGO_ENABLED=1")
	out, err := list.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("go list for %s: %v\n%s", system, err, exit.Stderr)
	} else if err != nil {
		t.Fatal(err)
	}
	c, links := map[string]bool{}, map[string]string{}
	for line := range strings.Lines(string(out)) { // dependencies come first
		fields := strings.Fields(line)
		c[fields[0]] = fields[1] != "0" || strings.Contains(fields[0], "/purego")
		if pkg, ours := strings.CutPrefix(fields[0], module+"/"); ours {
			links[pkg] = ""
			if i := slices.IndexFunc(fields, func(dep string) bool { return c[dep] }); i >= 0 {
				links[pkg] = fields[i]
			}
		}
	}
	return links
}
