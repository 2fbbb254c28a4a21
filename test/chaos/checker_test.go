package chaos_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// lateness is how long after its deadline a call may return: a busy machine takes a while to run it.
const lateness = 500 * time.Millisecond

type rule string

const (
	sameBytes      rule = "a replica has the master's bytes"
	forwardOnly    rule = "versions never go back"
	roundsInOrder  rule = "rounds release in version order"
	fullRounds     rule = "no round is short"
	deadlines      rule = "a call ends by its deadline"
	recovers       rule = "everything runs again"
	noCrash        rule = "no process crashes"
	knownErrors    rule = "errors are the documented ones"
	rightTransport rule = "the configured transport is used"
)

// A config is the transport under test.
type config struct {
	scheme    string
	multicast bool
	secret    bool
	failover  bool // it has a standby and voters, and all follow
}

type complaint struct {
	rule rule
	text string
}

// A verdict is what the checker makes of a run.
type verdict struct {
	complaints []complaint
	overrun    time.Duration   // the furthest that a call went past its deadline
	recoveries []time.Duration // for each calm, until all ran
	regroups   []time.Duration // and until the group had fed every tile
}

func (v *verdict) complain(r rule, e event, format string, args ...any) {
	v.complaints = append(v.complaints, complaint{r, fmt.Sprintf(format, args...) + ": " + e.String()})
}

// check judges a run by its events, which are sorted by time, and by nothing else.
func check(cfg config, events []event) verdict {
	var v verdict
	offers := map[masterVersion]event{}
	for _, e := range events {
		switch {
		case e.Kind == offer:
			offers[versionOf(e)] = e // a commit that failed made no version, so the last offer counts
		case e.Kind == exited && (e.N > 0 || e.Text != ""):
			v.complain(noCrash, e, "%s failed", e.Proc)
		case e.Kind == surprise:
			v.complain(knownErrors, e, "%s failed", e.What)
		case e.Kind == traffic && !strings.HasPrefix(e.Text, cfg.scheme+"://"):
			v.complain(rightTransport, e, "the link is not %s", cfg.scheme)
		}
	}
	if cfg.failover {
		v.checkSuccession(events)
	} else {
		v.checkVersions(events, offers)
		v.checkRounds(events, offers)
	}
	v.checkDeadlines(events)
	v.checkRecovery(cfg, events)
	return v
}

type masterVersion struct {
	master  string
	version uint64
}

// Version 1 goes by name. It is the same for every master, which has to offer it before it has an id.
func versionOf(e event) masterVersion {
	if e.Version == 1 {
		return masterVersion{e.What, 1}
	}
	return masterVersion{e.Master, e.Version}
}

// A holder is one process's view of one master.
type holder struct {
	proc, master string
	mapping      int64
}

func (v *verdict) checkVersions(events []event, offers map[masterVersion]event) {
	last := map[holder]uint64{}
	for _, e := range events {
		if e.Kind != holds {
			continue
		}
		switch made, ok := offers[versionOf(e)]; {
		case !ok:
			v.complain(sameBytes, e, "the master never made this version")
		case made.Sum != e.Sum || made.Height != e.Height:
			v.complain(sameBytes, e, "the master had sum %d, height %d", made.Sum, made.Height)
		}
		who := holder{e.Proc, e.Master, e.N}
		if e.Version < last[who] {
			v.complain(forwardOnly, e, "it held version %d before", last[who])
		}
		last[who] = e.Version
	}
}

func (v *verdict) checkRounds(events []event, offers map[masterVersion]event) {
	type id struct {
		master string
		number int64
	}
	rounds, leavers, last := map[id]event{}, map[id]int{}, map[holder]int64{}
	for _, e := range events {
		if e.Kind != round {
			continue
		}
		who, key := holder{proc: e.Proc, master: e.Master}, id{e.Master, e.N}
		if e.N <= last[who] {
			v.complain(roundsInOrder, e, "it left round %d before", last[who])
		}
		last[who] = e.N
		if first, ok := rounds[key]; !ok {
			rounds[key] = e
		} else if first.Version != e.Version || first.Entered != e.Entered || !slices.Equal(first.Entries, e.Entries) {
			v.complain(roundsInOrder, e, "%s saw another round under this number", first.Proc)
		}
		if leavers[key]++; leavers[key] > e.Entered {
			v.complain(fullRounds, e, "more left than had entered")
		}
		if e.What == strict {
			v.checkStrict(e, offers[versionOf(e)].Height)
		}
	}
	var before event
	for _, key := range slices.SortedFunc(maps.Keys(rounds), func(a, b id) int {
		return cmp.Or(cmp.Compare(a.master, b.master), cmp.Compare(a.number, b.number))
	}) {
		e := rounds[key]
		if e.Master != before.Master {
			before = event{}
		}
		if e.Version < before.Version {
			v.complain(roundsInOrder, e, "round %d was of version %d", before.N, before.Version)
		}
		opens := e.N == before.N+1 && e.Version != before.Version
		if height := offers[versionOf(e)].Height; e.What == elastic && opens && e.Entered < height {
			v.complain(fullRounds, e, "a version's first round needs its height of %d", height)
		}
		before = e
	}
}

func (v *verdict) checkStrict(e event, height int) {
	present := map[string]bool{}
	for _, entry := range e.Entries {
		if entry.Version == e.Version {
			present[entry.Proc] = true
		}
	}
	if e.Entered != height || len(present) != height || !present[e.Proc] {
		v.complain(fullRounds, e, "it takes %d entries at its version, among them the leaver's", height)
	}
}

func (v *verdict) checkDeadlines(events []event) {
	type id struct {
		proc string
		call int64
	}
	// Each process has a clock of its own, which stands while it is frozen.
	stood, frozenAt := map[string]time.Duration{}, map[string]time.Duration{}
	clock := func(e event) time.Duration {
		if at, ok := frozenAt[e.Proc]; ok {
			return at - stood[e.Proc]
		}
		return e.At - stood[e.Proc]
	}
	open, due := map[id]event{}, map[id]time.Duration{}
	finish := func(call id, e event) {
		if began, ok := open[call]; ok {
			over := clock(e) - due[call]
			if v.overrun = max(v.overrun, over); over > lateness {
				v.complain(deadlines, began, "%s was %v late (%s %s)", began.What, over, e.Kind, e.Text)
			}
			delete(open, call)
			delete(due, call)
		}
	}
	for _, e := range events {
		switch call := (id{e.Proc, e.N}); e.Kind {
		case begin:
			open[call], due[call] = e, clock(e)+e.Limit
		case end:
			finish(call, e)
		case frozen:
			frozenAt[e.Proc] = e.At
		case thawed:
			stood[e.Proc] = e.At - clock(e)
			delete(frozenAt, e.Proc)
		case killed: // every run ends so, which catches the calls that never return
			byNumber := func(a, b id) int { return cmp.Compare(a.call, b.call) }
			for _, call := range slices.SortedFunc(maps.Keys(open), byNumber) {
				if call.proc == e.Proc {
					finish(call, e)
				}
			}
		}
	}
}
