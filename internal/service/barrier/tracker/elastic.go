package tracker

import (
	"slices"
	"time"

	"github.com/google/uuid"
)

// elastic is the state of a barrier that goes on without those who are missing.
type elastic struct {
	Config
	// The grace runs while half of the members wait. It pauses rather than starts again when they
	// withdraw, so that entries with short timeouts still get a frozen member dropped.
	spent   time.Duration
	since   time.Time // zero while it is paused
	dropped []uuid.UUID
}

func (e *elastic) note(node uuid.UUID) {
	if len(e.dropped) < MaxParticipants && !slices.Contains(e.dropped, node) {
		e.dropped = append(e.dropped, node)
	}
}

func (e *elastic) run(running bool, now time.Time) {
	if !e.since.IsZero() {
		e.spent += now.Sub(e.since)
	}
	if e.since = (time.Time{}); running {
		e.since = now
	}
}

func (e *elastic) endRound() (dropped []uuid.UUID) {
	dropped = e.dropped
	*e = elastic{Config: e.Config}
	return dropped
}

func (t *Tracker) dueElastic(now time.Time) int {
	e := t.elastic
	if len(t.active) == 0 {
		e.run(false, now)
		return 0
	}
	v := t.active[0]
	// Members that wait at a newer version are not missing, though they won't come to this one.
	e.run(v.released && 2*t.waiters >= len(t.members), now)
	switch {
	case !v.released && len(v.waiters) >= v.height, v.released && t.waiters == len(t.members):
	case !v.released && (e.StartWithin == 0 || now.Before(t.StartDeadline())), v.released && (e.since.IsZero() || e.spent < e.Grace):
		return 0
	default:
		late := now.Sub(t.opened(v.waiters))
		for _, p := range t.members {
			if p.waiting == nil {
				p.sample(late)
				p.member = false
				t.roster++
				e.note(p.Node)
			}
		}
		t.members = slices.DeleteFunc(t.members, func(p *Participant) bool { return !p.member })
	}
	return len(v.waiters)
}

// Deadline is when Tick is due, or zero if it is not.
func (t *Tracker) Deadline() time.Time {
	if e := t.elastic; e != nil && !e.since.IsZero() {
		return e.since.Add(e.Grace - e.spent)
	}
	return time.Time{}
}

// StartDeadline is when Tick is due for a version's first round, or zero if it is not.
func (t *Tracker) StartDeadline() time.Time {
	if e := t.elastic; e != nil && e.StartWithin > 0 && len(t.active) > 0 && !t.active[0].released {
		return t.opened(t.active[0].waiters).Add(e.StartWithin)
	}
	return time.Time{}
}

// Tick tells the tracker the time.
func (t *Tracker) Tick(now time.Time) { t.settle(now) }
