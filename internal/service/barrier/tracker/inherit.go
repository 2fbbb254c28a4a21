package tracker

import (
	"slices"
	"time"
)

// A State is what a standby knows of its tracker.
type State struct {
	Oldest  uint64
	Heights []int // from the oldest version on
	Last    Round
	Members int
}

// Inherit returns the successor of a tracker. Its members have yet to be added.
func Inherit(s State, cfg Config, sink Sink) *Tracker {
	t := New(s.Heights[0], cfg, sink)
	t.list[0].number, t.inherited = s.Oldest, s.Members
	for i, height := range s.Heights[1:] {
		t.list = append(t.list, &version{number: s.Oldest + 1 + uint64(i), height: height})
	}
	t.adopt(s.Last)
	return t
}

// adopt makes a round of an earlier tracker the last.
func (t *Tracker) adopt(r Round) {
	t.last = r
	if v := t.at(r.Version); v != nil {
		for v.released = true; t.list[0] != v; {
			t.pass(t.list[0])
		}
	}
	if r.Frame != (Frame{}) && (r.Frame == t.frame || !t.leaderWaits()) { // the leader may lack that frame
		t.noteShown(r.Frame)
	}
}

// Await adds a member of the earlier tracker, who is missing until Replace or Leave.
// If it was counted in the last round and has not seen that, its next entry returns it.
func (t *Tracker) Await(p *Participant, counted bool) {
	if t.admit(p); counted {
		p.round = t.last
	}
	p.inherited = true
}

// Replace puts a participant that has come back in the place that Await has kept for it.
func (t *Tracker) Replace(kept, p *Participant) {
	p.member, p.round, p.loss, p.inherited = kept.member, kept.round, kept.loss, true
	if i := slices.Index(t.members, kept); i >= 0 {
		t.members[i] = p
		t.roster++
	}
}

// Recall takes a round that a participant has from an earlier tracker. If that is news, the numbers go on from it.
// If it was of all members, those who missed their release get it now.
func (t *Tracker) Recall(r Round, now time.Time) {
	if r.Number <= t.last.Number {
		return
	}
	if r.Entered == t.inherited && !r.Partial { // else a newcomer may have had a member's place
		for _, p := range t.members {
			if !p.inherited {
				continue
			}
			if p.round = r; p.waiting != nil {
				t.stopWaiting(p)
				t.sink.Release(p, &r)
			}
		}
	}
	t.adopt(r)
	t.settle(now)
}

// Last is the last round, which the caller must not change.
func (t *Tracker) Last() *Round { return &t.last }

// Members lists them, and gives a number that changes when they do.
func (t *Tracker) Members() (members []*Participant, roster uint64) { return t.members, t.roster }

// InLastRound reports whether p was counted in it. It holds for all of them from the first Release on.
func (t *Tracker) InLastRound(p *Participant) bool { return p.round.Number == t.last.Number }
