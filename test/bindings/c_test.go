package bindings_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/internal/testutil/recorded"
)

func TestCValues(t *testing.T) {
	program := compile(t, "values.c")
	proctest.StartProgram(t, program, nil).Succeeds()
	for mistake, report := range map[string]string{"leak": "LeakSanitizer: detected memory leaks", "stale": "heap-use-after-free"} {
		if p := proctest.StartProgram(t, program, nil, mistake); p.Wait() == 0 || !strings.Contains(p.Stderr(), report) {
			t.Errorf("the sanitizers miss a planted %s:\n%s", mistake, p.Text())
		}
	}
}

func TestCCluster(t *testing.T) {
	proctest.StartProgram(t, compile(t, "cluster.c"), nil, goNode(t).Addr()).Succeeds()
}

func TestCPlusPlus(t *testing.T) { proctest.StartProgram(t, compile(t, "wrapper.cpp"), nil).Succeeds() }

// declarations returns the header's, each on a line, and without the names of parameters, which may change.
func declarations(t *testing.T) (lines []string) {
	source, err := os.ReadFile(root + "/bindings/c/include/collage.h")
	check(t, err)
	text := regexp.MustCompile(`(?s)/\*.*?\*/`).ReplaceAllString(string(source), "")
	add := func(line string) { lines = append(lines, strings.Join(strings.Fields(line), " ")) }
	for _, line := range regexp.MustCompile(`(?m)^#define \w+ .*|^typedef struct [^}]*\} \w+`).FindAllString(text, -1) {
		add(line)
	}
	for _, enum := range regexp.MustCompile(`typedef enum (\w+) \{([^}]*)`).FindAllStringSubmatch(text, -1) {
		for constant := range strings.SplitSeq(enum[2], ",") {
			add(enum[1] + " " + constant)
		}
	}
	for _, function := range regexp.MustCompile(`(?m)^\w[\w *]*\bcollage_\w+\([^)]*\)`).FindAllString(text, -1) {
		add(regexp.MustCompile(`( |(\*))\w+([,)])`).ReplaceAllString(function, "$2$3"))
	}
	return lines
}

func TestTheHeaderKeepsItsRecord(t *testing.T) { recorded.Check(t, root+"/api/c.txt", declarations(t)) }

func TestTheLibraryHasEachFunctionOfTheHeader(t *testing.T) {
	symbols, err := run(nil, "nm", "-D", "--defined-only", installed(t)+"/lib/libcollage.so")
	check(t, err)
	header := strings.Join(declarations(t), "\n")
	exported := regexp.MustCompile(`T (collage_\w+)`).FindAllStringSubmatch(symbols, -1)
	for _, symbol := range exported {
		if !strings.Contains(header, symbol[1]+"(") {
			t.Errorf("the header lacks %s", symbol[1])
		}
	}
	if declared := regexp.MustCompile(`collage_\w+\(`).FindAllString(header, -1); len(declared) != len(exported) {
		t.Errorf("the header has %d functions, and the library %d", len(declared), len(exported))
	}
}
