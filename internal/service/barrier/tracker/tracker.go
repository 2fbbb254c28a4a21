// Package tracker decides a barrier's rounds. It holds no socket, goroutine or clock:
// it is told what happened and when, and answers through a Sink.
package tracker

import (
	"slices"
	"time"

	"github.com/google/uuid"
)

// MaxParticipants bounds a barrier's participants, and so its height.
const MaxParticipants = 4096

// A Participant is one value that can enter. The tracker owns all but its first fields.
type Participant struct {
	Node  uuid.UUID
	Name  string
	Owner any // the driver's way back to it

	member    bool
	gone      bool
	waiting   *version
	ticket    uint64
	entered   uint64 // the newest version that it was counted at
	round     Round  // the last that it was counted in
	loss      *loss  // which it has not entered since
	broken    *loss  // which it has been told of, and may have missed
	value     string // of its entry
	framed    bool   // that has a frame
	inherited bool   // it was a member before the promotion, and has not been in a round since
	timing
}

// An Entry is a call of Enter. It says what the participant has seen,
// as an answer may have crossed its withdrawal.
type Entry struct {
	Version   uint64
	Ticket    uint64 // comes back in a Refusal
	SeenRound uint64
	SeenBreak uint64
	Value     string // encoded; empty for a plain entry
	Frame     Frame
	Leads     bool // it is from the application that commits the frames
}

// A Value is what an entry carried.
type Value struct {
	Node uuid.UUID
	Data string
}

// A Round is a release.
type Round struct {
	Version uint64
	Number  uint64
	Time    time.Time
	Entered int
	Dropped []uuid.UUID
	Values  []Value // in the order of the entries; never changed after the release
	Frame   Frame
	Partial bool // some member was not in it
}

// A Refusal ends an entry without a round. It is about a lost member if Break is set,
// about its frame if Outcome is, and else about a passed version.
type Refusal struct {
	Ticket  uint64
	Break   uint64
	Reason  string
	Outcome Outcome
}

// A Sink takes the tracker's answers. It must not call the tracker.
type Sink interface {
	Release(p *Participant, r *Round)
	Refuse(p *Participant, r Refusal)
}

// A Tracker is one barrier's state.
type Tracker struct {
	sink Sink
	versions

	frames

	members   []*Participant
	roster    uint64 // counts their changes
	inherited int    // how many there were at the promotion
	waiters   int
	last      Round
	lastIn    []*Participant // who was in the last round, less some who have moved on
	losses    uint64
	elastic   *elastic // nil for a strict barrier

	history  history
	reported bool // that the open round is stuck
}

// Config makes a barrier elastic if Grace is positive.
type Config struct {
	Grace       time.Duration
	StartWithin time.Duration // or zero for ever
}

// New returns a tracker at version 1.
func New(height int, cfg Config, sink Sink) *Tracker {
	t := &Tracker{sink: sink, versions: versions{list: []*version{{number: 1, height: height}}}}
	if cfg.Grace > 0 {
		t.elastic = &elastic{Config: cfg}
	}
	return t
}

// CanCommit reports false when too many versions are not passed yet.
func (t *Tracker) CanCommit() bool { return len(t.list) < MaxVersions }

// Commit makes the next version.
func (t *Tracker) Commit(height int, now time.Time) {
	before := t.newest()
	t.list = append(t.list, &version{number: before.number + 1, height: height})
	if before.broken {
		t.pass(before)
	}
	t.settle(now)
}

// Enter counts p in the round of its version, or answers at once.
func (t *Tracker) Enter(p *Participant, e Entry, now time.Time) {
	if p.gone {
		return
	}
	t.withdraw(p, now)
	p.ticket = e.Ticket
	if p.broken != nil && e.SeenBreak >= p.broken.number {
		p.broken = nil
	}
	missedRound := p.round.Number > e.SeenRound
	if !missedRound {
		t.applyLoss(p, e.Version)
	}
	if missedRound {
		t.sink.Release(p, &p.round)
	} else if p.broken != nil {
		t.refuseBroken(p)
	} else if v := t.at(e.Version); v == nil || v.passed {
		t.sink.Refuse(p, Refusal{Ticket: p.ticket})
	} else if outcome := t.judge(p, e); outcome != Counted {
		t.admit(p) // so that the next round waits for it
		t.sink.Refuse(p, Refusal{Ticket: p.ticket, Outcome: outcome})
	} else {
		t.admit(p)
		p.loss, p.waiting, p.entered = nil, v, max(p.entered, v.number)
		p.value, p.framed = e.Value, e.Frame != Frame{}
		p.arrive(now)
		t.waiters++
		t.addWaiter(v, p)
	}
	t.settle(now)
}

func (t *Tracker) admit(p *Participant) {
	if !p.member {
		p.member, t.members = true, append(t.members, p)
		t.roster++
	}
}

// Withdraw takes p's entry back, if it is still waiting.
func (t *Tracker) Withdraw(p *Participant, now time.Time) {
	t.withdraw(p, now)
	t.settle(now)
}

func (t *Tracker) withdraw(p *Participant, now time.Time) {
	if p.waiting != nil {
		p.withdrew = now
		t.stopWaiting(p)
	}
}

// Leave ends p for good. How says whether it "was lost" or "closed".
func (t *Tracker) Leave(p *Participant, how string, now time.Time) {
	t.stopWaiting(p)
	p.gone = true
	if p.member {
		t.dismiss(p)
		if t.elastic == nil {
			t.breakFor(p, how)
		}
	}
	t.settle(now)
}

func (t *Tracker) dismiss(p *Participant) {
	p.member = false
	t.roster++
	t.members = slices.DeleteFunc(t.members, func(m *Participant) bool { return m == p })
	if t.elastic != nil {
		t.elastic.note(p.Node)
	}
}

func (t *Tracker) stopWaiting(p *Participant) {
	if p.waiting != nil {
		t.removeWaiter(p.waiting, p)
		p.waiting = nil
		t.waiters--
	}
}

// settle releases every round that is due. Only the oldest version with waiters can be.
func (t *Tracker) settle(now time.Time) {
	for {
		t.passIfLeftBehind()
		n := t.due(now)
		if n == 0 {
			return
		}
		t.release(t.active[0], n, now)
	}
}

// due is how many waiters of the oldest awaited version leave now.
func (t *Tracker) due(now time.Time) int {
	if t.elastic != nil {
		return t.dueElastic(now)
	}
	if len(t.active) > 0 && len(t.active[0].waiters) >= t.active[0].height {
		return t.active[0].height
	}
	return 0
}

func (t *Tracker) release(v *version, n int, now time.Time) {
	t.noteLateness(v.waiters[:n])
	t.last = Round{Version: v.number, Number: t.last.Number + 1, Time: now, Entered: n, Partial: n < len(t.members)}
	for _, p := range v.waiters[:n] {
		if p.value != "" {
			t.last.Values = append(t.last.Values, Value{p.Node, p.value})
		}
		if p.round.Number, p.inherited = t.last.Number, false; p.framed {
			t.last.Frame = t.frame
		}
	}
	if t.elastic != nil {
		t.last.Dropped = t.elastic.endRound()
	}
	t.history.add(&t.last, v.waiters[:n])
	v.released, v.broken, t.reported = true, false, false
	clear(t.lastIn) // a smaller round would keep those who left, and their links, alive
	t.lastIn = append(t.lastIn[:0], v.waiters[:n]...)
	t.removeFirst(v, n)
	t.waiters -= n
	for _, p := range t.lastIn {
		p.waiting, p.round = nil, t.last
		t.sink.Release(p, &t.last)
	}
	for t.list[0] != v {
		t.pass(t.list[0])
	}
	if t.last.Frame != (Frame{}) {
		t.noteShown(t.last.Frame)
	}
}

// passIfLeftBehind passes the last round's version once all who were in that round have moved on.
func (t *Tracker) passIfLeftBehind() {
	v := t.at(t.last.Version)
	if v == nil || v.passed || v == t.newest() {
		return
	}
	// Who has moved on stays so until the next release, and need not be looked at again.
	for i := len(t.lastIn) - 1; i >= 0; i-- {
		if p := t.lastIn[i]; p.member && p.entered <= v.number {
			return
		}
		t.lastIn[i], t.lastIn = nil, t.lastIn[:i]
	}
	t.pass(v)
}

func (t *Tracker) pass(v *version) {
	for _, p := range v.waiters {
		p.waiting = nil
		t.sink.Refuse(p, Refusal{Ticket: p.ticket})
	}
	if n := len(v.waiters); n > 0 {
		t.removeFirst(v, n)
		t.waiters -= n
	}
	v.passed = true
	t.trim()
}
