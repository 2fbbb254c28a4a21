package tracker_test

import (
	"reflect"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/service/barrier/tracker"
)

// An answer is a release or a refusal, as it left the tracker.
type answer struct {
	to      *player
	round   tracker.Round
	refusal tracker.Refusal
}

// A record is what the referee knows of one participant.
type record struct {
	member          bool
	waitsAt         uint64
	ticket          uint64
	furthest        uint64
	counted         []tracker.Round
	lastBreak       uint64
	unheard         []casualty
	value           string
	since, withdrew time.Time
}

type casualty struct {
	remaining int
	newest    uint64
}

// A referee sees only what goes into the tracker and what comes out, and holds that against the rules.
type referee struct {
	failf func(format string, args ...any)
	grace time.Duration

	heights  []int // by version; there is no version 0
	players  []*player
	queue    []*player // all who wait, in the order that they entered
	last     tracker.Round
	lastIn   []*player
	history  []tracker.Record
	reported bool

	released, passed map[uint64]bool
	// The rules leave open whether a version that nobody waited at was broken.
	broken, mayBeBroken map[uint64]bool

	dropped []uuid.UUID
	clock   time.Time
	running bool
	spent   time.Duration
}

func (r *referee) require(ok bool, format string, args ...any) {
	if !ok {
		r.failf(format, args...)
	}
}

func (r *referee) newest() uint64 { return uint64(len(r.heights) - 1) }

func (r *referee) members() (n int) {
	for _, p := range r.players {
		if p.member {
			n++
		}
	}
	return n
}

func (r *referee) unqueue(p *player) {
	p.waitsAt = 0
	r.queue = slices.DeleteFunc(r.queue, func(q *player) bool { return q == p })
}

// take removes p's first answer from the list.
func take(answers *[]answer, p *player, refusal bool) (a answer, ok bool) {
	i := slices.IndexFunc(*answers, func(a answer) bool { return a.to == p && (a.round.Number == 0) == refusal })
	if i < 0 {
		return a, false
	}
	a = (*answers)[i]
	*answers = slices.Delete(*answers, i, i+1)
	return a, true
}

func (r *referee) entered(p *player, e tracker.Entry, now time.Time, answers *[]answer) {
	p.ticket = e.Ticket
	if n := len(p.counted); n > 0 && p.counted[n-1].Number > e.SeenRound {
		a, _ := take(answers, p, false)
		r.require(reflect.DeepEqual(a.round, p.counted[n-1]), "rule 5: %s missed %v, and got %v", p.Name, p.counted[n-1], a.round)
		return
	}
	// Where several losses are unheard of, any one may stand for them.
	some, all := false, len(p.unheard) > 0
	for _, c := range p.unheard {
		breaks := r.heights[min(e.Version, c.newest)] > c.remaining
		some, all = some || breaks, all && breaks
	}
	a, refused := take(answers, p, true)
	over := r.passed[e.Version] || r.mayBeBroken[e.Version] && e.Version < r.newest()
	r.require(!refused || a.refusal.Ticket == e.Ticket, "%s is refused with another entry's ticket", p.Name)
	switch b := a.refusal.Break; {
	case b > p.lastBreak:
		r.require(some || over && len(p.unheard) > 0, "rule 6: %s is broken without a cause", p.Name)
		p.lastBreak, p.unheard = b, nil
	case b != 0:
		r.require(b == p.lastBreak && b > e.SeenBreak, "rule 6: %s is told twice of break %d", p.Name, b)
	case p.lastBreak > e.SeenBreak:
		r.failf("rule 6: %s missed break %d, and is not told", p.Name, p.lastBreak)
	case refused:
		r.stale(p, e.Version)
	default:
		r.require(!all, "rule 6: %s is not told of a loss", p.Name)
		r.require(!r.passed[e.Version], "rule 4: %s is counted at the passed version %d", p.Name, e.Version)
		p.member, p.waitsAt, p.furthest, p.unheard = true, e.Version, max(p.furthest, e.Version), nil
		r.queue, p.value = append(r.queue, p), e.Value
		if now.Sub(p.withdrew) > time.Second {
			p.since = now
		}
		p.withdrew = time.Time{}
	}
}

func (r *referee) stale(p *player, v uint64) {
	r.require(r.passed[v] || r.mayBeBroken[v] && v < r.newest(), "rule 4: %s is stale at the live version %d", p.Name, v)
	r.passed[v] = true
}

func (r *referee) left(p *player, answers *[]answer) {
	if r.unqueue(p); !p.member {
		return
	}
	if p.member = false; r.grace > 0 {
		r.dropped = append(r.dropped, p.Node)
		return
	}
	c := casualty{r.members(), r.newest()}
	for v, height := range r.heights {
		if height > c.remaining {
			r.mayBeBroken[uint64(v)] = true
		}
	}
	for _, q := range r.players {
		if q.member && q.waitsAt == 0 {
			q.unheard = append(q.unheard, c)
		} else if r.heights[q.waitsAt] > c.remaining {
			a, _ := take(answers, q, true)
			r.require(a.refusal.Break > q.lastBreak && a.refusal.Ticket == q.ticket, "rule 6: %s waits on after a loss", q.Name)
			q.lastBreak, r.broken[q.waitsAt] = a.refusal.Break, true
			r.unqueue(q)
		}
	}
}

func (r *referee) notePassed() {
	movedOn := !slices.ContainsFunc(r.lastIn, func(p *player) bool { return p.member && p.furthest <= r.last.Version })
	for v := uint64(1); v < r.newest(); v++ {
		if v < r.last.Version || r.broken[v] || v == r.last.Version && movedOn {
			r.passed[v] = true
		}
	}
}

// due returns who must leave now, by rules 1, 3 and 7.
func (r *referee) due() (v uint64, leaving []*player) {
	if r.running = false; len(r.queue) == 0 {
		return 0, nil
	}
	v = slices.MinFunc(r.queue, func(a, b *player) int { return int(a.waitsAt) - int(b.waitsAt) }).waitsAt
	leaving = slices.DeleteFunc(slices.Clone(r.queue), func(p *player) bool { return p.waitsAt != v })
	switch {
	case r.grace > 0 && r.released[v]:
		if r.running = 2*len(r.queue) >= r.members(); len(r.queue) < r.members() && (!r.running || r.spent < r.grace) {
			return v, nil
		}
		for _, p := range r.players {
			if p.member && p.waitsAt == 0 {
				p.member, r.dropped = false, append(r.dropped, p.Node)
			}
		}
	case len(leaving) < r.heights[v]:
		return v, nil
	case r.grace == 0:
		leaving = leaving[:r.heights[v]]
	}
	return v, leaving
}

// stuck reports whether somebody has waited at the oldest version for patience, with no release meanwhile.
func (r *referee) stuck(patience time.Duration, now time.Time) bool {
	return now.Sub(r.last.Time) >= patience && slices.ContainsFunc(r.queue, func(p *player) bool {
		return now.Sub(p.since) >= patience && !slices.ContainsFunc(r.queue, func(q *player) bool { return q.waitsAt < p.waitsAt })
	})
}

func sorted(ids []uuid.UUID) []uuid.UUID {
	return slices.SortedFunc(slices.Values(ids), func(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) })
}

// judge accounts for each answer that is left of a step, and for each that is missing.
func (r *referee) judge(answers []answer, now, deadline time.Time) {
	if r.running {
		r.spent += now.Sub(r.clock)
	}
	for r.clock = now; ; {
		r.notePassed()
		for _, p := range slices.Clone(r.queue) {
			// A refusal that follows a round is judged after that round.
			if len(answers) == 0 || answers[0].round.Number != 0 {
				break
			}
			if a, ok := take(&answers, p, true); ok {
				r.require(a.refusal == tracker.Refusal{Ticket: p.ticket}, "%s is refused with %+v", p.Name, a.refusal)
				r.stale(p, p.waitsAt)
				r.unqueue(p)
			}
		}
		for _, p := range r.queue {
			r.require(!r.passed[p.waitsAt], "rule 4: %s waits at the passed version %d", p.Name, p.waitsAt)
		}
		v, leaving := r.due()
		if leaving == nil {
			break
		}
		r.last = tracker.Round{Version: v, Number: r.last.Number + 1, Time: now, Entered: len(leaving), Dropped: sorted(r.dropped), Partial: len(leaving) < r.members()}
		past := tracker.Record{Version: v, Number: r.last.Number, Time: now, Dropped: r.last.Dropped}
		for _, p := range leaving {
			if past.Arrivals = append(past.Arrivals, tracker.Arrival{Who: &p.Participant, Time: p.since}); p.value != "" {
				r.last.Values = append(r.last.Values, tracker.Value{Node: p.Node, Data: p.value})
			}
		}
		r.history, r.reported = append(r.history, past), false
		for _, p := range leaving {
			a, _ := take(&answers, p, false)
			p.counted = append(p.counted, a.round)
			a.round.Dropped = sorted(a.round.Dropped)
			r.require(reflect.DeepEqual(a.round, r.last), "%s is due %v, and got %v", p.Name, r.last, a.round)
			r.unqueue(p)
		}
		r.lastIn, r.released[v], r.broken[v], r.dropped, r.spent = leaving, true, false, nil, 0
	}
	for _, a := range answers {
		r.failf("no rule gives %s the answer %v %+v", a.to.Name, a.round, a.refusal)
	}
	var want time.Time
	if r.running {
		want = now.Add(r.grace - r.spent)
	}
	r.require(deadline.Equal(want), "rule 7: the deadline is %v, want %v", deadline, want)
}
