package chaos_test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

const ms = time.Millisecond

// goodLog is a short run of two processes over multicast that breaks no rule. Each event has a time of its own.
func goodLog() []event {
	at := func(v uint64) []entry { return []entry{{"app", v}, {"tile", v}} }
	events := []event{
		{At: 1, Proc: "app", Kind: started},
		{At: 2, Proc: "tile", Kind: started},
		{At: 3, Kind: offer, What: scene, Version: 1, Sum: 11},
		{At: 4, Kind: offer, What: strict, Version: 1, Height: 2},
		{At: 5, Kind: offer, What: elastic, Version: 1, Height: 2},
		{At: 6, Proc: "tile", Kind: holds, What: scene, Master: "old", Version: 1, Sum: 11},
		{At: 7, Kind: offer, What: scene, Master: "old", Version: 7, Sum: 77},
		{At: 8, Proc: "tile", Kind: holds, What: scene, Master: "old", Version: 7, Sum: 77},

		{At: 9, Kind: struck},
		{At: 10, Proc: "tile", Kind: begin, N: 1, What: "sync", Limit: 300 * ms},
		{At: 11, Proc: "tile", Kind: frozen},
		{At: 3000, Proc: "tile", Kind: thawed},
		{At: 3200, Proc: "tile", Kind: end, N: 1},

		{At: 4000, Kind: calm},
		{At: 4001, Kind: offer, What: scene, Master: "o", Version: 2, Sum: 99}, // this commit failed
		{At: 4002, Kind: offer, What: scene, Master: "o", Version: 2, Sum: 22},
		{At: 4003, Kind: offer, What: scene, Master: "o", Version: 3, Sum: 33},
		{At: 4004, Proc: "app", Kind: holds, What: scene, Master: "o", Version: 2, Sum: 22},
		{At: 4005, Proc: "tile", Kind: holds, What: scene, Master: "o", Version: 3, Sum: 33},
		{At: 4006, Kind: offer, What: strict, Master: "s", Version: 2, Height: 1},
		{At: 4007, Proc: "app", Kind: holds, What: strict, Master: "s", Version: 2, Height: 1},
		{At: 4010, Proc: "app", Kind: round, What: strict, Master: "s", Version: 1, N: 1, Entered: 2, Entries: at(1)},
		{At: 4011, Proc: "tile", Kind: round, What: strict, Master: "s", Version: 1, N: 1, Entered: 2, Entries: at(1)},
		{At: 4012, Proc: "app", Kind: round, What: strict, Master: "s", Version: 2, N: 2, Entered: 1,
			Entries: at(2)[:1]},
		{At: 4020, Proc: "app", Kind: round, What: elastic, Master: "e", Version: 1, N: 1, Entered: 2},
		{At: 4021, Proc: "app", Kind: round, What: elastic, Master: "e", Version: 1, N: 2, Entered: 1},
		{At: 4022, Proc: "tile", Kind: round, What: elastic, Master: "e", Version: 1, N: 3, Entered: 2},
		{At: 4030, Proc: "tile", Kind: traffic, N: 500, Text: "tcp://a:1"},
		{At: 4031, Proc: "tile", Kind: traffic, N: 500 + groupProof, Text: "tcp://a:1"},

		{At: 20000, Proc: "tile", Kind: begin, N: 2, What: "enter", Limit: 300 * ms},
		{At: 20100, Proc: "tile", Kind: killed},
		{At: 20101, Proc: "tile", Kind: exited, N: -1},
	}
	for i := range events {
		events[i].At = time.Duration(events[i].At.Nanoseconds()) * ms // written above in milliseconds
		events[i].Released = events[i].At
	}
	return events
}

var goodConfig = config{scheme: "tcp", multicast: true}

func TestCheckerPassesAGoodLog(t *testing.T) {
	v := check(goodConfig, goodLog())
	if v.complaints != nil || !slices.Equal(v.recoveries, []time.Duration{22 * ms}) ||
		!slices.Equal(v.regroups, []time.Duration{31 * ms}) || v.overrun != 0 {
		t.Errorf("got %+v", v)
	}
}

func TestCheckerCatchesEachBadLog(t *testing.T) {
	late := 4001*ms + recoveryLimit
	for _, c := range []struct {
		name  string
		at    int64 // in milliseconds: the event that is spoiled
		spoil func(*event)
		want  rule
	}{
		{"other bytes", 4005, func(e *event) { e.Sum++ }, sameBytes},
		{"the bytes of a failed commit", 4004, func(e *event) { e.Sum = 99 }, sameBytes},
		{"the old master's version", 8, func(e *event) { e.Master = "third" }, sameBytes},
		{"another height", 4007, func(e *event) { e.Height++ }, sameBytes},
		{"a step back", 6, func(e *event) { e.At = 9 * ms }, forwardOnly},
		{"a round after a newer version's", 4020, func(e *event) { e.Version = 2 }, roundsInOrder},
		{"rounds returned out of order", 4012, func(e *event) { e.At = 4009 * ms }, roundsInOrder},
		{"two rounds of one number", 4011, func(e *event) { slices.Reverse(e.Entries) }, roundsInOrder},
		{"a short strict round", 4006, func(e *event) { e.Height, e.At = 2, 4008*ms }, fullRounds},
		{"a count without its entry", 4012, func(e *event) { e.Entries = nil }, fullRounds},
		{"an entry of another version", 4012, func(e *event) { e.Entries[0].Version = 1 }, fullRounds},
		{"a leaver who was not counted", 4012, func(e *event) { e.Proc = "tile" }, fullRounds},
		{"a short first elastic round", 5, func(e *event) { e.Height = 3 }, fullRounds},
		{"a late call", 3200, func(e *event) { e.At = 3900 * ms }, deadlines},
		{"a call late by another's freeze", 11, func(e *event) { e.Proc = "app" }, deadlines},
		{"a call that never ends", 20100, func(e *event) { e.At = 21000 * ms }, deadlines},
		{"a late version", 4005, func(e *event) { e.At = late }, recovers},
		{"a version from before the calm", 4003, func(e *event) { e.At = 3999 * ms }, recovers},
		{"a round from before the calm", 4011, func(e *event) { e.Released = 3999 * ms }, recovers},
		{"an elastic round without all", 4022, func(e *event) { e.Entered = 1 }, recovers},
		{"a recovery after the next fault", 4021, func(e *event) { e.Kind = struck }, recovers},
		{"an earlier calm without recovery", 8, func(e *event) { e.Kind = calm }, recovers},
		{"no calm", 4000, func(e *event) { e.Kind = warning }, recovers},
		{"an exit code", 20101, func(e *event) { e.N = 2 }, noCrash},
		{"a panic cut short by a kill", 20101, func(e *event) { e.Text = "panic: " }, noCrash},
		{"a strange error", 4021, func(e *event) { e.Kind = surprise }, knownErrors},
		{"only probes in the group", 4031, func(e *event) { e.N = 900 }, rightTransport},
		{"another link", 4031, func(e *event) { e.Text = "quic://a:1" }, rightTransport},
	} {
		t.Run(c.name, func(t *testing.T) {
			events := goodLog()
			c.spoil(&events[slices.IndexFunc(events, func(e event) bool { return e.At.Milliseconds() == c.at })])
			slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.At, b.At) })
			got := check(goodConfig, events).complaints
			if !slices.ContainsFunc(got, func(got complaint) bool { return got.rule == c.want }) {
				t.Errorf("want %q, got %q", c.want, got)
			}
		})
	}
}

func TestLogsMergeByTimeAndWaitForWholeLines(t *testing.T) {
	logs := logReader{dir: t.TempDir()}
	step := func(file, text string, want ...time.Duration) {
		t.Helper()
		if err := os.WriteFile(filepath.Join(logs.dir, file), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		err := logs.update()
		isAt := func(e event, at time.Duration) bool { return e.At == at }
		if err != nil || !slices.EqualFunc(logs.events, want, isAt) {
			t.Fatalf("got %v, %v; want the times %v", logs.events, err, want)
		}
	}
	step("a.log", "{\"At\":1}\n{\"At\":4}\n", 1, 4)
	step("b.log", "{\"At\":2}\n{\"At\"", 1, 2, 4)
	step("b.log", "{\"At\":2}\n{\"At\":3}\n", 1, 2, 3, 4)
}
