package chaos_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A bug is one changed line of the library, and the rule that has to catch it.
type bug struct {
	name, file  string
	right, bent string
	rule        rule
}

var bugs = []bug{
	{"bytes", "object/target.go", "return t.plan.Patch(data, value)", "return nil", sameBytes},
	{"short", "internal/service/barrier/tracker/tracker.go", "+ 1, height: height}", "+ 1, height: height - 1}", fullRounds},
}

func TestNetlabPlantedBugs(t *testing.T) {
	scratch(t)
	var all sync.WaitGroup
	for _, b := range bugs {
		all.Go(func() {
			t.Run(b.name, func(t *testing.T) {
				l := leg{cfg: config{scheme: "tcp"}, seed: 1, faults: 3, peerTimeout: time.Second, largest: groupProof}
				events := l.run(t, func(l *leg) { l.program = b.build(t) })
				if events == nil {
					return
				}
				complaints := check(l.cfg, events).complaints
				i := slices.IndexFunc(complaints, func(c complaint) bool { return c.rule == b.rule })
				if i < 0 {
					t.Fatalf("the checker missed the bug: want %q, got %q", b.rule, complaints)
				}
				t.Logf("caught: %s: %s", b.rule, complaints[i].text)
			})
		})
	}
	all.Wait()
}

// build compiles the worker against a library with the bug, and leaves the sources as they are.
func (b bug) build(t *testing.T) (program string) {
	file, err := filepath.Abs(filepath.Join("..", "..", b.file))
	must(err)
	source, err := os.ReadFile(file)
	must(err)
	if n := strings.Count(string(source), b.right); n != 1 {
		t.Fatalf("the bug no longer applies: %s has %q %d times", b.file, b.right, n)
	}
	dir := t.TempDir()
	bent, overlay := filepath.Join(dir, "bent.go"), filepath.Join(dir, "overlay.json")
	program = filepath.Join(dir, "worker")
	replace, err := json.Marshal(map[string]any{"Replace": map[string]string{file: bent}})
	must(err)
	must(os.WriteFile(overlay, replace, 0o644))
	must(os.WriteFile(bent, []byte(strings.Replace(string(source), b.right, b.bent, 1)), 0o644))
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", program, ".")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", build.Args, err, out)
	}
	return program
}
