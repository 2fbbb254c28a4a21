package layers_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

// commandNeeds lists the internal packages that the command may import, each with what no public one offers.
var commandNeeds = map[string]string{
	"internal/encoding/untyped":  "get and set: the references and type names in such an object",
	"internal/encoding/codec":    "get and watch: the raw arrays and opaque values of an object of unknown type",
	"internal/encoding/wire":     "doctor: the error of a foreign protocol, and a frame that nodes skip",
	"internal/errno":             "doctor, perf and top: the errors of sockets on Windows",
	"internal/fault":             "doctor and perf: whether another try to connect can succeed",
	"internal/encoding/recfile":  "serve: the first byte of a saved object",
	"internal/safetext":          "all: peers' text on a terminal, as the launcher prints it",
	"internal/flagtext":          "all: the library's messages with flags in place of fields",
	"internal/health":            "check, doctor and top: the judge that the metrics use too",
	"internal/operate":           "replay, run and serve: the flags that they share with the wall",
	"internal/transport/address": "doctor and perf: which addresses are groups or wildcards",
	"internal/transport/group":   "doctor: which members a writer had to evict",
	"internal/transport/secure":  "doctor: why a secret was refused, and which addresses need one",
	"internal/transport/udp":     "doctor: the size of a group's datagrams",
	"internal/webguard":          "gateway and top: the check of a request's host",
}

func TestCommandReachesNodesByThePublicAPI(t *testing.T) {
	unused := maps.Clone(commandNeeds)
	_, faults, err := walk(os.DirFS(root), func(name string, source []byte) (faults []string, _ error) {
		if !strings.HasPrefix(name, "cmd/") {
			return nil, nil
		}
		paths, err := imports(name, source)
		for _, path := range paths {
			if pkg, _ := strings.CutPrefix(path, module+"/"); strings.HasPrefix(pkg, "internal/") {
				if delete(unused, pkg); commandNeeds[pkg] == "" {
					faults = append(faults, name+": imports "+pkg+", and should use a public package")
				}
			}
		}
		return faults, err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, fault := range faults {
		t.Error(fault)
	}
	if len(unused) > 0 {
		t.Errorf("take %v off the list, as the command does without", slices.Sorted(maps.Keys(unused)))
	}
	_, links := locate("internal/link")
	_, faces := locate("barrier")
	for pkg := range commandNeeds {
		if _, floor := locate(pkg); floor >= links && floor <= faces {
			t.Errorf("%s is neither below links and nodes, nor above the public packages", pkg)
		}
	}
}
