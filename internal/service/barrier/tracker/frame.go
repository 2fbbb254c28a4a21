package tracker

import "github.com/google/uuid"

// A Frame is the version of an object that an entry has drawn. It is zero for a plain entry.
type Frame struct {
	Object  uuid.UUID
	Version uint64
}

// An Outcome is why an entry with a frame is not counted.
type Outcome uint8

// The outcomes.
const (
	Counted Outcome = iota
	Missed          // the others have gone on to another frame
	Shown           // the others have swapped to it already
)

// frames keeps all that wait at one frame.
type frames struct {
	frame, shown Frame
	leader       *Participant // the application's, which commits the frames
}

// judge may make e's frame the one that rounds are for. A frame can arrive on a tile before the leader
// enters with it, so the highest counts unless the leader is there to say.
func (t *Tracker) judge(p *Participant, e Entry) Outcome {
	switch f := e.Frame; {
	case f == Frame{}:
		return Counted
	case e.Leads:
		t.leader = p
		t.moveTo(f)
		if f.Object != t.shown.Object || f.Version > t.shown.Version {
			return Counted
		}
		t.shown = f // a higher one was lost with its master
		return Shown
	case f == t.frame && f == t.shown:
		return Shown
	case f == t.frame:
		return Counted
	case t.leaderWaits(),
		f.Object == t.frame.Object && f.Version < t.frame.Version,
		f.Object != t.frame.Object && t.leader != nil && !t.leader.gone:
		return Missed
	default:
		t.moveTo(f)
		return Counted
	}
}

func (t *Tracker) leaderWaits() bool { return t.leader != nil && t.leader.waiting != nil }

func (t *Tracker) moveTo(f Frame) {
	if f != t.frame {
		t.dismissFrame(Missed)
		t.frame = f
	}
}

// noteShown follows a round of a frame. Whoever still waits with it, at another version or beyond the height, goes too.
func (t *Tracker) noteShown(f Frame) {
	if t.shown = f; f.Object == t.frame.Object && f.Version > t.frame.Version || t.frame == (Frame{}) {
		t.moveTo(f)
	} else if f == t.frame {
		t.dismissFrame(Shown)
	}
}

func (t *Tracker) dismissFrame(why Outcome) {
	for i := 0; i < len(t.members) && t.waiters > 0; i++ {
		if p := t.members[i]; p.waiting != nil && p.framed {
			t.stopWaiting(p)
			t.sink.Refuse(p, Refusal{Ticket: p.ticket, Outcome: why})
		}
	}
}
