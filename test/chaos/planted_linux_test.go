package chaos_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/internal/testutil/plant"
)

// A bug is one changed line of the library, and the rule that has to catch it.
type bug struct {
	name, file  string
	right, bent string
	rule        rule
	burst       []fault // for a wall with failover; without it a plain wall gets random faults
}

var bugs = []bug{
	{"bytes", "object/target.go", "return filler.Patch(data)", "return nil", sameBytes, nil},
	{"short", "internal/service/barrier/tracker/tracker.go", "+ 1, height: height}", "+ 1, height: height - 1}", fullRounds, nil},
	{"leap", "internal/lineage/lineage.go", "Stride = 10_000_000_000", "Stride = 1", oneContent, []fault{
		{kind: split, side: 1 << hosts, length: 3 * time.Second},
	}},
	{"claim", "internal/service/directory/epochs.go", "if d.learn(name, c, from == nil) {", "if false {", epochsRise, []fault{
		{kind: freezeApp, host: appHost, length: 3 * time.Second},
		{kind: killApp, host: standbyHost, delay: 4 * time.Second, length: 2 * time.Second},
	}},
	{"round", "internal/service/barrier/heights.go", "if p.entry.ID != p.joining.ID {", "if true {", roundsOnce, []fault{
		{kind: killApp, host: appHost, length: time.Second},
	}},
}

func TestNetlabPlantedBugs(t *testing.T) {
	scratch(t)
	var all sync.WaitGroup
	for _, b := range bugs {
		all.Go(func() {
			t.Run(b.name, func(t *testing.T) {
				l := leg{cfg: config{scheme: "tcp"}, seed: 1, faults: 3, peerTimeout: time.Second, largest: groupProof}
				if b.burst != nil {
					l.cfg.failover, l.script, l.faults = true, [][]fault{b.burst}, 0
				}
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
	program = filepath.Join(t.TempDir(), "worker")
	overlay := plant.Overlay(t, filepath.Join("..", "..", b.file), b.right, b.bent)
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", program, ".")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", build.Args, err, out)
	}
	return program
}
