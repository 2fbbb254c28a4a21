package chaos_test

import (
	"slices"
	"testing"
)

const (
	oneContent rule = "no two nodes hold different bytes for one ID and version"
	epochsRise rule = "no tile goes back to an older epoch"
	roundsOnce rule = "no round comes twice"
	oneLeader  rule = "no two terms have one epoch"
	oneFrame   rule = "all who swap in a round show one frame"
)

// checkSuccession has the rules of a wall with failover. There a master can't say before a commit which version
// it will make, and the two sides of a partition may each have a round of one number.
func (v *verdict) checkSuccession(events []event) {
	type roundID struct {
		master        string
		number, stamp int64
	}
	offered, terms := map[uint32]bool{}, map[uint64]bool{}
	contents, rounds := map[masterVersion]event{}, map[roundID]event{}
	epochs, versions, numbers := map[string]uint64{}, map[holder]uint64{}, map[holder]int64{}
	for _, e := range events {
		who := holder{proc: e.Proc, master: e.Master}
		switch {
		case e.Kind == offer:
			offered[e.Sum] = true
		case e.Kind == leads:
			if terms[e.Epoch] {
				v.complain(oneLeader, e, "another term had it")
			}
			terms[e.Epoch] = true
		case e.Kind == holds && e.What == scene:
			if !offered[e.Sum] {
				v.complain(sameBytes, e, "no master made them")
			}
			key := masterVersion{e.Master, e.Version}
			if first, ok := contents[key]; ok && first.Sum != e.Sum {
				v.complain(oneContent, e, "%s had sum %d", first.Proc, first.Sum)
			}
			if e.Epoch < epochs[e.Proc] {
				v.complain(epochsRise, e, "it had epoch %d before", epochs[e.Proc])
			}
			// An application maps anew when it is superseded, and the successor may lack its last versions.
			if e.Version < versions[who] && isTile(e.Proc) {
				v.complain(forwardOnly, e, "it held version %d before", versions[who])
			}
			contents[key], epochs[e.Proc], versions[who] = e, e.Epoch, e.Version
		case e.Kind == round:
			if e.N <= numbers[who] && (e.What == strict || isTile(e.Proc)) {
				v.complain(roundsOnce, e, "it left round %d before", numbers[who])
			}
			key := roundID{e.Master, e.N, e.Stamp}
			if first, ok := rounds[key]; ok && first.Sum != e.Sum {
				v.complain(oneFrame, e, "%s showed sum %d", first.Proc, first.Sum)
			} else if ok && (first.Entered != e.Entered || !slices.Equal(first.Entries, e.Entries)) {
				v.complain(roundsInOrder, e, "%s saw another round", first.Proc)
			}
			own := func(en entry) bool { return en.Proc == e.Proc }
			if e.What == strict && (len(e.Entries) != e.Entered || !slices.ContainsFunc(e.Entries, own)) {
				v.complain(fullRounds, e, "it lacks an entry")
			}
			rounds[key], numbers[who] = e, e.N
		}
	}
}

func TestCheckerCatchesEachBadSuccession(t *testing.T) {
	own := []entry{{Proc: "tile1"}}
	good := []event{
		{Kind: leads, Proc: "app1", Epoch: 1},
		{Kind: offer, Sum: 11},
		{Kind: offer, Sum: 22},
		{Kind: holds, Proc: "app1", What: scene, Version: 2, Epoch: 1, Sum: 11},
		{Kind: holds, Proc: "tile1", What: scene, Version: 2, Epoch: 1, Sum: 11},
		{Kind: round, Proc: "tile1", N: 1, Sum: 11},
		{Kind: round, Proc: "tile2", N: 1, Sum: 11},
		{Kind: leads, Proc: "app2", Epoch: 2},
		{Kind: holds, Proc: "tile1", What: scene, Version: 9, Epoch: 2, Sum: 22},
		{Kind: round, Proc: "tile1", N: 2, Sum: 22, Stamp: 1},
		{Kind: round, Proc: "tile2", N: 2, Sum: 11, Stamp: 2}, // on the other side
		{Kind: round, Proc: "tile1", What: strict, N: 3, Entered: 1, Entries: own},
	}
	for _, c := range []struct {
		at    int
		spoil func(*event)
		want  rule
	}{
		{0, func(*event) {}, ""},
		{4, func(e *event) { e.Sum = 22 }, oneContent},
		{8, func(e *event) { e.Sum = 33 }, sameBytes},
		{8, func(e *event) { e.Epoch = 0 }, epochsRise},
		{8, func(e *event) { e.Version = 1 }, forwardOnly},
		{9, func(e *event) { e.N = 1 }, roundsOnce},
		{7, func(e *event) { e.Epoch = 1 }, oneLeader},
		{10, func(e *event) { e.Stamp = 1 }, oneFrame},
		{6, func(e *event) { e.Entered = 7 }, roundsInOrder},
		{11, func(e *event) { e.Proc = "tile2" }, fullRounds},
	} {
		events := slices.Clone(good)
		c.spoil(&events[c.at])
		var v verdict
		v.checkSuccession(events)
		if got := append(v.complaints, complaint{}); got[0].rule != c.want || len(got) > 2 {
			t.Errorf("want %q, got %q", c.want, v.complaints)
		}
	}
}
