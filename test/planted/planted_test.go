// Package planted shows that the protocols' tests can fail: each must notice a bug that is put into its build.
package planted

import (
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/collage/collage/internal/testutil/plant"
)

const (
	root        = "../../"
	core        = "internal/service/replication/core/"
	election    = "internal/service/election/core/"
	schedules   = "TestRandomSchedules"
	successions = "TestRandomSuccessions"
)

var bugs = []struct{ name, file, right, wrong, test string }{
	{"a lost master's last version is awaited", core + "replica.go", "r.end(0, cause)", "r.end(r.last, cause)", schedules},
	{"the end overtakes versions", core + "replica.go", "r.state == ending && r.arrived() >= r.last", "r.state == ending", schedules},
	{"a repeated change is taken", core + "replica.go", "!r.changes.Wants(uint64(v))", "v <= r.arrived()", schedules},
	{"a sibling's versions fill the backlog", core + "replica.go", "if r.arrived() != 0 {", "if true {", schedules},
	{"dropped changes go unnoticed", core + "replica.go", "if position < r.floor {", "if false {", schedules},
	{"an old answer counts as the newest", core + "replica.go", " && number == r.ticket", "", schedules},
	{"a snapshot in flight is given up", core + "goal.go", "case r.awaitsSnapshot():", "case r.awaitsSnapshot() && g.fetched:", schedules},
	{"an earlier call's snapshot counts as the newest", core + "goal.go", "return g.fetched && g.loaded ||", "return g.loaded ||", schedules},
	{"Next passes over versions", core + "goal.go", "case !skips && r.obstacle() != nil:", "case g.aim == toReport:", schedules},
	{"catching up misses a version", core + "snapshot.go", "s.end = s.Feed.next", "s.end = s.Feed.next - 1", schedules},
	{"a change goes without room", core + "changes.go", "return m.sink.Reserve(c, size), nil", "return true, nil", schedules},
	{"MaxVersions is off by one", core + "master.go", "-s.synced) >= s.maxVersions", "-s.synced) > s.maxVersions", schedules},
	{"Close forgets unsent versions", core + "master.go", "!s.streams() || s.sent() >= m.released()", "true", schedules},
	{"a fetching replica misses commands", core + "master.go", "= replaced.mapped, ", "= false, ", schedules},
	{"room is never given back", core + "subscriber.go", "\tm.sink.Release(c)\n", "", schedules},
	{"a follower's version goes back", core + "follower.go", "s.Version, _ = positionOf(&o.Lineage, s.Version)", "", successions},
	{"tiles get a change before the standby", core + "standby.go", "m.withheld = m.withheld || !s.late", "", successions},
	{"a standby acknowledges during its promotion", core + "follower.go", "f.standby && !f.promoting && r.receives()", "f.standby && r.receives()", successions},
	{"a leader outlasts its lease", election + "voter.go", "leaseTenths   = 7", "leaseTenths   = 70", "TestALeaderThatIsCutOff"},
	{"a new group's epochs start again", election + "leader.go", "if g.epoch == 0 {", "if false {", schedules},
	{"a handled send is handled again", "internal/service/command/inbox.go", "!in.waiting.Wants(sequence) || ", "", "TestARepeatedSend"},
	{"small sends pass a large one", "internal/service/command/send.go", "if !out.first.TryLock() {\n\t\treturn false\n\t}\n\tdefer out.first.Unlock()", "", "TestSmallSends"},
	{"small messages pass a large one", "internal/link/budget.go", "b.waiting.Len() == 0 && ", "", "TestSmallRequests"},
	{"one sender takes all room", "internal/link/budget.go", "b.limit/b.holders", "b.limit", "TestBusySenders"},
}

func TestLongPlantedBugsAreCaught(t *testing.T) {
	if os.Getenv("CO_TEST_LONG") == "" {
		t.Skip("builds a test for each bug; set CO_TEST_LONG=1")
	}
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			overlay := plant.Overlay(t, root+b.file, b.right, b.wrong)
			out, _ := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-count=1", "-overlay", overlay,
				"-run", "^"+b.test, root+path.Dir(b.file)).CombinedOutput()
			_, failure, caught := strings.Cut(string(out), "--- FAIL: "+b.test)
			if !caught {
				t.Fatalf("%s did not fail:\n%s", b.test, out)
			}
			t.Log(strings.TrimSpace(strings.Split(failure, "\n")[1]))
		})
	}
}
