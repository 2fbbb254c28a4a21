package tracker

import (
	"time"

	"github.com/google/uuid"
)

const (
	// History is how many rounds a tracker remembers.
	History = 64
	// An entry this soon after a withdrawal goes on with the same wait: it is a loop with a timeout.
	retryGap = time.Second
	// A participant's lateness is the mean of this many rounds, after which older ones fade.
	lateRounds = 16
)

// timing is when a participant comes.
type timing struct {
	arrived  time.Time
	withdrew time.Time // zero once it has entered again
	late     time.Duration
	samples  int
}

func (t *timing) arrive(now time.Time) {
	if t.withdrew.IsZero() || now.Sub(t.withdrew) > retryGap {
		t.arrived = now
	}
	t.withdrew = time.Time{}
}

func (t *timing) sample(late time.Duration) {
	t.samples = min(t.samples+1, lateRounds)
	t.late += (late - t.late) / time.Duration(t.samples)
}

// Member reports whether p has entered, and has not been dropped since.
func (p *Participant) Member() bool { return p.member }

// Late is how long after a round's first entry p tends to come.
func (p *Participant) Late() time.Duration { return p.late }

// Waits returns the version that p waits at and since when, or zeros.
func (p *Participant) Waits() (version uint64, since time.Time) {
	if p.waiting == nil {
		return 0, time.Time{}
	}
	return p.waiting.number, p.arrived
}

// opened is when the round of these waiters began: with its first entry, but not before the last release.
func (t *Tracker) opened(waiters []*Participant) time.Time {
	first := waiters[0].arrived
	for _, p := range waiters[1:] {
		if p.arrived.Before(first) {
			first = p.arrived
		}
	}
	if first.Before(t.last.Time) {
		return t.last.Time
	}
	return first
}

func (t *Tracker) noteLateness(leaving []*Participant) {
	opened := t.opened(leaving)
	for _, p := range leaving {
		p.sample(max(p.arrived.Sub(opened), 0))
	}
}

// Open describes the round that is next: its number, and the height of the version at Head.
func (t *Tracker) Open() (number uint64, height int) { return t.last.Number + 1, t.at(t.Head()).height }

// StuckAt is when the open round will have lasted for patience. It is zero if nobody waits,
// or if Stuck has reported this round.
func (t *Tracker) StuckAt(patience time.Duration) time.Time {
	if t.reported || len(t.active) == 0 {
		return time.Time{}
	}
	return t.opened(t.active[0].waiters).Add(patience)
}

// Stuck reports, once for a round, that it has lasted for patience.
func (t *Tracker) Stuck(patience time.Duration, now time.Time) bool {
	if due := t.StuckAt(patience); due.IsZero() || now.Before(due) {
		return false
	}
	t.reported = true
	return true
}

// A Record is a past round.
type Record struct {
	Version  uint64
	Number   uint64
	Time     time.Time
	Dropped  []uuid.UUID
	Arrivals []Arrival
}

// An Arrival is an entry that was counted in a round.
type Arrival struct {
	Who  *Participant
	Time time.Time
}

// history is a ring of records.
type history struct {
	ring  []Record
	width int // each record has room for this many arrivals
	added uint64
}

func (h *history) add(r *Round, leaving []*Participant) {
	if len(leaving) > h.width {
		h.widen(max(len(leaving), min(2*h.width, MaxParticipants)))
	}
	slot := &h.ring[h.added%History]
	h.added++
	clear(slot.Arrivals)
	*slot = Record{r.Version, r.Number, r.Time, r.Dropped, slot.Arrivals[:0]}
	for _, p := range leaving {
		slot.Arrivals = append(slot.Arrivals, Arrival{p, p.arrived})
	}
}

// widen makes room in all records at once, so that the rounds that follow do not allocate.
func (h *history) widen(width int) {
	if h.ring == nil {
		h.ring = make([]Record, History)
	}
	room := make([]Arrival, History*width)
	for i := range h.ring {
		h.ring[i].Arrivals = append(room[i*width:i*width:(i+1)*width], h.ring[i].Arrivals...)
	}
	h.width = width
}

// Records lists the last rounds, oldest first. Their arrivals are valid until the next release.
func (t *Tracker) Records() []Record {
	records := make([]Record, min(t.history.added, History))
	for i := range records {
		records[i] = t.history.ring[(t.history.added-uint64(len(records)-i))%History]
	}
	return records
}
