package tracker_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/service/barrier/tracker"
)

var epoch = time.Unix(1000, 0)

// A stage plays steps of the form "action -> answers". Participants are single letters:
//
//	a 2         a enters version 2, having seen every answer
//	a 2 deaf    the same, but its last answer crossed a withdrawal
//	a 2 x7      the same, having drawn version 7 of the object x; a capital letter leads
//	a withdraw, a leave, commit HEIGHT, wait SECONDS, due, head
type stage struct {
	*tracker.Tracker
	now     time.Time
	actors  map[string]*actor
	answers []string
}

type actor struct {
	tracker.Participant
	entry, heard tracker.Entry
}

func (s *stage) Release(p *tracker.Participant, r *tracker.Round) {
	s.actors[p.Name].heard.SeenRound = r.Number
	answer := fmt.Sprintf("%s:v%dr%d", p.Name, r.Version, r.Number)
	for _, id := range r.Dropped {
		answer += "-" + string(id[:1])
	}
	s.answers = append(s.answers, answer)
}

func (s *stage) Refuse(p *tracker.Participant, r tracker.Refusal) {
	answer := p.Name + ":stale"
	if r.Outcome != tracker.Counted {
		answer = p.Name + map[tracker.Outcome]string{tracker.Missed: ":missed", tracker.Shown: ":shown"}[r.Outcome]
	} else if r.Break != 0 {
		s.actors[p.Name].heard.SeenBreak = r.Break
		answer = p.Name + ":broken-" + strings.Split(r.Reason, `"`)[1]
	}
	s.answers = append(s.answers, answer)
}

func (s *stage) act(words []string) {
	n := 0
	if len(words) > 1 {
		n, _ = strconv.Atoi(words[1])
	}
	switch words[0] {
	case "commit":
		s.Commit(n, s.now)
	case "wait":
		s.now = s.now.Add(time.Duration(n) * time.Second)
		s.Tick(s.now)
	case "due":
		if due := s.Deadline(); !due.IsZero() {
			s.answers = append(s.answers, due.Sub(s.now).String())
		}
	case "head":
		s.answers = append(s.answers, fmt.Sprint(s.Head()))
	default:
		s.participate(words, uint64(n))
	}
}

func (s *stage) participate(words []string, version uint64) {
	a := s.actors[words[0]]
	if a == nil {
		a = &actor{Participant: tracker.Participant{Name: words[0], Node: uuid.UUID{words[0][0]}}}
		s.actors[words[0]] = a
	}
	switch words[1] {
	case "withdraw":
		s.Withdraw(&a.Participant, s.now)
	case "leave":
		s.Leave(&a.Participant, "was lost", s.now)
	default:
		if !slices.Contains(words, "deaf") {
			a.entry = a.heard
		}
		if a.entry.Version = version; len(words) > 2 && words[2] != "deaf" {
			drawn, _ := strconv.ParseUint(words[2][1:], 10, 64)
			a.entry.Frame, a.entry.Leads = tracker.Frame{Object: uuid.UUID{words[2][0]}, Version: drawn}, words[0] < "a"
		}
		s.Enter(&a.Participant, a.entry, s.now)
	}
}

func TestRules(t *testing.T) {
	const three = "a 1; b 1; c 1 -> a:v1r1 b:v1r1 c:v1r1;"
	const grace = 10 * time.Second
	for _, c := range []struct {
		name   string
		height int
		grace  time.Duration
		script string
	}{
		{"1 a round takes the height", 2, 0, `a 1; b 1 -> a:v1r1 b:v1r1; c 1; a 1 -> c:v1r2 a:v1r2`},
		{"1 an entry counts once", 2, 0, `a 1; a 1; b 1 -> a:v1r1 b:v1r1`},
		{"1 those beyond the height wait", 3, 0, `commit 2; a 1; b 2; c 2; d 2
			a withdraw -> b:v2r1 c:v2r1; a 2 -> d:v2r2 a:v2r2`},
		{"2 a round keeps its height", 3, 0, `a 1; commit 2; commit 1; b 1; c 1 -> a:v1r1 b:v1r1 c:v1r1`},
		{"2 head is the oldest with waiters", 2, 0, `commit 3; commit 4; head -> 3; a 2; head -> 2; b 1; head -> 1`},
		{"3 a full round waits for an older one", 2, 0, `commit 1; a 1; c 2; b 1 -> a:v1r1 b:v1r1 c:v2r2`},
		{"4 passed by a newer round", 2, 0, `commit 1; a 2 -> a:v2r1; b 1 -> b:stale`},
		{"4 passed when its last round has moved on", 2, 0, `a 1; b 1 -> a:v1r1 b:v1r1; commit 3
			c 1; a 2; b 2 -> c:stale; c 2 -> a:v2r2 b:v2r2 c:v2r2`},
		{"4 passed when broken", 3, 0, three + `a 1; c leave -> a:broken-c; a 1; commit 2 -> a:stale`},
		{"4 a version that releases again is mended", 2, 0, `a 1; b 1 -> a:v1r1 b:v1r1; a 1; b leave -> a:broken-b
			a 1; c 1 -> a:v1r2 c:v1r2; a 1; commit 1; c 1 -> a:v1r3 c:v1r3`},
		{"4 a version not yet made", 1, 0, `a 2 -> a:stale; a 0 -> a:stale`},
		{"5 a withdrawn entry does not count", 2, 0, `a 1; a withdraw; b 1; a 1 -> b:v1r1 a:v1r1`},
		{"5 a missed round is repeated, not counted", 2, 0, `a 1; b 1 -> a:v1r1 b:v1r1; a withdraw
			b 1; a 1 deaf -> a:v1r1; a 1 -> b:v1r2 a:v1r2`},
		{"5 a missed break is repeated", 3, 0, three + `a 1; c leave -> a:broken-c; a withdraw; a 1 deaf -> a:broken-c; a 1`},
		{"6 each survivor fails once", 3, 0, three + `a 1; c leave -> a:broken-c; b 1 -> b:broken-c
			a 1; b 1; d 1 -> a:v1r2 b:v1r2 d:v1r2`},
		{"6 a released round stays a success", 3, 0, three + `c leave; a 1 deaf -> a:v1r1; a 1 -> a:broken-c`},
		{"6 who never entered is no member", 2, 0, `a 1; c leave; b 1 -> a:v1r1 b:v1r1`},
		{"6 enough remain", 2, 0, `a 1; b 1 -> a:v1r1 b:v1r1; c 1; b leave; a 1 -> c:v1r2 a:v1r2`},
		{"6 the height is lowered first", 3, 0, three + `commit 2; a 2; c leave; b 2 -> a:v2r2 b:v2r2`},
		{"6 the height is lowered afterwards", 3, 0, three + `c leave; commit 2; a 2 -> a:broken-c; b 1 -> b:broken-c
			b 1 -> b:stale; a 2; b 2 -> a:v2r2 b:v2r2`},
		{"6 the lost stay out", 1, 0, `a leave; a 1; b 1 -> b:v1r1`},
		{"7 the first round waits for the height", 3, grace, `a 1; b 1; due; wait 99; b leave; c 1; d 1 -> a:v1r1-b c:v1r1-b d:v1r1-b`},
		{"7 so does a new version's", 3, grace, three + `commit 4; a 2; b 2; c 2; wait 99; d 2 -> a:v2r2 b:v2r2 c:v2r2 d:v2r2`},
		{"7 the lost are dropped at once", 3, grace, three + `a 1; b 1; c leave -> a:v1r2-c b:v1r2-c; a 1; b 1 -> a:v1r3 b:v1r3`},
		{"7 the grace starts at half", 3, grace, three + `a 1; due; wait 99; b 1; due -> 10s; wait 9; wait 1 -> a:v1r2-c b:v1r2-c
			due; a 1; b 1 -> a:v1r3 b:v1r3; c 1; a 1; b 1 -> c:v1r4 a:v1r4 b:v1r4`},
		{"7 the grace pauses", 3, grace, three + `a 1; b 1; wait 6; b withdraw; due; wait 99; b 1; due -> 4s; wait 4 -> a:v1r2-c b:v1r2-c`},
		{"7 a newcomer is waited for", 1, grace, `a 1 -> a:v1r1; b 1; a 1 -> b:v1r2 a:v1r2; a 1; due -> 10s`},
		{"frames: the highest counts until the leader says", 3, grace, `a 1 x1; b 1 x2 -> a:missed; a 1 x1 -> a:missed
			a 1 x2; L 1 x2 -> b:v1r1 a:v1r1 L:v1r1; a 1 x9; L 1 x3 -> a:missed; a 1 x9 -> a:missed`},
		{"frames: one that has missed is waited for", 1, grace, `L 1 x1 -> L:v1r1; L 1 x2 -> L:v1r2; a 1 x1 -> a:missed
			L 1 x3; a 1 x3 -> L:v1r3 a:v1r3; b 1 x3 -> b:shown; L 1 x4; a 1 x4; b 1 x4 -> L:v1r4 a:v1r4 b:v1r4`},
		{"frames: a round without the leader", 2, grace, `L 1 x1; a 1 x1 -> L:v1r1 a:v1r1; a 1 x2; wait 10 -> a:v1r2-L
			L 1 x2 -> L:shown; a 1 x3; L 1 x3 -> a:v1r3 L:v1r3`},
		{"frames: the leader is at a newer height", 2, grace, `L 1 x1; a 1 x1 -> L:v1r1 a:v1r1; commit 3; L 2 x2; a 1 x2 -> a:v1r2 L:shown`},
		{"frames: a version that was lost", 1, grace, `a 1 x9 -> a:v1r1; L 1 x4 -> L:shown; a 1 x4 -> a:shown`},
		{"frames: only the leader changes the object", 2, 0, `L 1 x5; a 1 x5 -> L:v1r1 a:v1r1; a 1 y1 -> a:missed
			L 1 y1; a 1 x5 -> a:missed; a 1 y1 -> L:v1r2 a:v1r2`},
		{"frames: a plain entry joins any round", 2, 0, `a 1; L 1 x1 -> a:v1r1 L:v1r1; a 1; L 1 x1 -> L:shown; L 1 x2 -> a:v1r2 L:v1r2`},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := &stage{now: epoch, actors: map[string]*actor{}}
			s.Tracker = tracker.New(c.height, tracker.Config{Grace: c.grace}, s)
			s.play(t, c.script)
		})
	}
}

func TestAFirstRoundStartsWithinItsTime(t *testing.T) {
	s := &stage{now: epoch, actors: map[string]*actor{}}
	s.Tracker = tracker.New(3, tracker.Config{Grace: time.Hour, StartWithin: 10 * time.Second}, s)
	s.play(t, `wait 99; a 1; wait 9; b 1; wait 1 -> a:v1r1 b:v1r1; a 1; wait 99; b 1 -> a:v1r2 b:v1r2
		commit 4; a 2; wait 10 -> a:v2r3-b`)
}

// a and b were members, and only a was released from round 7.
func TestASuccessorGoesOnFromTheLastRound(t *testing.T) {
	last := tracker.Round{Version: 1, Number: 7, Entered: 2}
	for _, known := range []tracker.Round{last, {Version: 1, Number: 6, Entered: 2}} {
		s := &stage{now: epoch, actors: map[string]*actor{}}
		s.Tracker = tracker.Inherit(tracker.State{Oldest: 1, Heights: []int{5}, Last: known, Members: 2}, tracker.Config{Grace: time.Hour}, s)
		for name, seen := range map[string]uint64{"a": 7, "b": 6} {
			kept := new(tracker.Participant)
			s.Await(kept, true)
			s.actors[name] = &actor{Participant: tracker.Participant{Name: name}, heard: tracker.Entry{SeenRound: seen}}
			s.Replace(kept, &s.actors[name].Participant)
		}
		s.act([]string{"b", "1"})
		if s.Recall(last, epoch); !slices.Equal(s.answers, []string{"b:v1r7"}) {
			t.Fatalf("with round %d known, the answers are %v", known.Number, s.answers)
		}
		s.play(t, `a 1; b 1 -> a:v1r8 b:v1r8`)
	}
}

// The standby knew of a and b. Then c came, and had b's place in round 2.
func TestARecalledRoundIsNotGivenToOneWhoWasLeftOut(t *testing.T) {
	old := &stage{now: epoch, actors: map[string]*actor{}}
	old.Tracker = tracker.New(2, tracker.Config{}, old)
	old.play(t, `a 1; b 1 -> a:v1r1 b:v1r1`)
	known := *old.Last()
	old.play(t, `a 1; c 1 -> a:v1r2 c:v1r2`)

	s := &stage{now: epoch, actors: map[string]*actor{}}
	s.Tracker = tracker.Inherit(tracker.State{Oldest: 1, Heights: []int{2}, Last: known, Members: 2}, tracker.Config{}, s)
	for name, seen := range map[string]uint64{"a": 2, "b": 1} {
		kept := new(tracker.Participant)
		s.Await(kept, true)
		s.actors[name] = &actor{Participant: tracker.Participant{Name: name}, heard: tracker.Entry{SeenRound: seen}}
		s.Replace(kept, &s.actors[name].Participant)
	}
	s.play(t, `b 1`)
	if s.Recall(*old.Last(), epoch); s.answers != nil {
		t.Fatalf("the answers are %v", s.answers)
	}
	s.play(t, `a 1 -> b:v1r3 a:v1r3`)
}

// The old application had gone on to frame 9 with b, out of the successor's reach.
func TestARecalledFrameDoesNotDisplaceTheLeaders(t *testing.T) {
	s := &stage{now: epoch, actors: map[string]*actor{}}
	s.Tracker = tracker.Inherit(tracker.State{Oldest: 1, Heights: []int{2}, Last: tracker.Round{Version: 1, Number: 4}, Members: 3}, tracker.Config{}, s)
	s.play(t, `A 1 x5`)
	if s.Recall(tracker.Round{Version: 1, Number: 9, Entered: 2, Frame: tracker.Frame{Object: uuid.UUID{'x'}, Version: 9}}, epoch); s.answers != nil {
		t.Fatalf("the answers are %v", s.answers)
	}
	s.play(t, `b 1 x9 -> b:missed; b 1 x5 -> A:v1r10 b:v1r10`)
}

func (s *stage) play(t *testing.T, script string) {
	t.Helper()
	for i, step := range strings.FieldsFunc(script, func(r rune) bool { return r == ';' || r == '\n' }) {
		action, want, _ := strings.Cut(step, "->")
		s.answers = nil
		if s.act(strings.Fields(action)); !slices.Equal(s.answers, strings.Fields(want)) {
			t.Fatalf("step %d, %q: got %v", i+1, strings.TrimSpace(step), s.answers)
		}
	}
}

func TestVersionsAreBoundedUntilRoundsPassThem(t *testing.T) {
	s := &stage{now: epoch, actors: map[string]*actor{}}
	s.Tracker = tracker.New(1, tracker.Config{}, s)
	for i := 0; s.CanCommit() && i < 2*tracker.MaxVersions; i++ {
		s.Commit(1+i%2, epoch)
	}
	if s.Newest() != tracker.MaxVersions {
		t.Fatalf("the newest version is %d, want %d", s.Newest(), tracker.MaxVersions)
	}
	s.act([]string{"a", "2"})
	if !s.CanCommit() || s.Oldest() != 2 || s.Heights(1) != nil {
		t.Fatalf("after a round of version 2, the oldest is %d and CanCommit is %v", s.Oldest(), s.CanCommit())
	}
	if got := s.Heights(tracker.MaxVersions - 1); !slices.Equal(got, []int{2, 1}) {
		t.Fatalf("the last heights are %v", got)
	}
}
