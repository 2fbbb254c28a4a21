package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
)

// Someone is last in every round. To be blamed, a member must cost a real share of the time,
// more than jitter does, and much more than its fellows.
const (
	blameShare  = 0.15
	blameMillis = 1.0 // a round
	blameFactor = 3.0 // times the median member's share
	// With two members there are no fellows: a wall's only tile always draws while its application waits.
	blameShareOfTwo = 0.5
	// stuckMillis is the wait after which the open round matters more than past ones.
	stuckMillis = 1000.0
	// restMillis without a round, and five times the usual gap, make past rounds old news.
	restMillis = 3000.0
)

// JudgeBarrier finds who holds a barrier up. Suspects, which may be nil, names the likeliest of so many that are missing.
func JudgeBarrier(status barrier.Status, tracker string, suspects func(int) []string) Barrier {
	b := Barrier{Name: title(status.Ref), Tracker: tracker, Height: status.Height, Round: status.Round, Members: []Participant{}, Rounds: []Round{}}
	b.Failover = BarrierFailover(status)
	onNode := map[co.ID][]uint64{}
	for state, list := range map[string][]barrier.Participant{"waiting": status.Waiting, "working": status.Missing, "out": status.Idle} {
		for _, p := range list {
			m := Participant{Number: p.Number, Name: p.Name, State: state, Late: ms(p.Late)}
			if state == "waiting" {
				m.Waiting = ms(status.Time.Sub(p.Since))
				b.waited = max(b.waited, m.Waiting)
			}
			b.Members = append(b.Members, m)
			onNode[p.Node] = append(onNode[p.Node], p.Number)
		}
	}
	slices.SortFunc(b.Members, func(a, b Participant) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Number, b.Number))
	})
	for _, info := range status.History {
		if len(info.Arrivals) > 0 {
			b.Rounds = append(b.Rounds, newRound(info, status.Time, onNode))
		}
	}
	span := b.weigh()
	b.Verdict = b.decide(span)
	all := append([]Verdict{b.Verdict}, b.absences(status, span, suspects)...)
	slices.SortStableFunc(all, worseFirst)
	b.Verdict = all[0]
	b.findings = slices.DeleteFunc(all, func(v Verdict) bool { return v.Level == OK })
	return b
}

// Mapped counts those who are members of a barrier, or could be.
func Mapped(status barrier.Status) int {
	all := slices.Concat(status.Waiting, status.Missing, status.Idle)
	if status.Round <= 1 && !slices.ContainsFunc(all, func(p barrier.Participant) bool { return p.Number == 1 }) {
		return len(all) + 1 // the master, which may yet enter
	}
	return len(all)
}

// absences sets Present, and reports the members that were dropped or have not mapped the barrier.
func (b *Barrier) absences(status barrier.Status, span float64, suspects func(int) []string) (all []Verdict) {
	mapped := Mapped(status)
	if b.Present = mapped; status.Grace > 0 && span > 0 {
		if names := b.mark(func(m Participant) bool { return m.State == "out" }); len(names) > 0 {
			b.Present -= len(names)
			all = append(all, blame(Absent, Members, "%s: out of barrier %s, which goes on at %.1f rounds/s.", names, b.Name, b.Rate))
		}
	}
	if mapped < b.Height {
		v := verdict(Absent, Members, "Barrier %s has %d of its %d members.", b.Name, b.Present, b.Height)
		if suspects != nil {
			if v.Nodes = suspects(b.Height - mapped); len(v.Nodes) > 0 {
				v.Text += " " + missing(v.Nodes)
			}
		}
		all = append(all, v)
	}
	return all
}

func newRound(info barrier.RoundInfo, now time.Time, onNode map[co.ID][]uint64) Round {
	r := Round{Number: info.Round.Number, Released: ms(info.Round.Time.Sub(now)), Arrivals: map[uint64]float64{}}
	for _, id := range info.Round.Dropped {
		for _, number := range onNode[id] {
			r.Arrivals[number] = r.Released
		}
	}
	for _, a := range info.Arrivals {
		r.Arrivals[a.Participant] = ms(a.Time.Sub(now))
	}
	r.Half = ms(info.Arrivals[(len(info.Arrivals)-1)/2].Time.Sub(now))
	return r
}

// weigh sets the rate and each member's share, and returns the milliseconds that they cover.
// It leaves the oldest round out: that may be the first, which waits for programs to start.
func (b *Barrier) weigh() (span float64) {
	if len(b.Rounds) < 2 {
		return 0
	}
	rounds := b.Rounds[1:]
	span = rounds[len(rounds)-1].Released - b.Rounds[0].Released
	if span <= 0 || b.resting(span) {
		return 0
	}
	b.Rate = 1000 * float64(len(rounds)) / span
	held := map[uint64]float64{}
	for _, r := range rounds {
		for number, at := range r.Arrivals {
			held[number] += max(at-r.Half, 0)
		}
	}
	for i := range b.Members {
		b.Members[i].Holds = min(held[b.Members[i].Number]/span, 1)
	}
	return span
}

func (b *Barrier) resting(span float64) bool {
	last := len(b.Rounds) - 1
	return -b.Rounds[last].Released > max(restMillis, 5*span/float64(last))
}

func (b *Barrier) decide(span float64) Verdict {
	if waited := b.waited; waited >= stuckMillis {
		for _, state := range []string{"working", "out"} {
			if names := b.mark(func(m Participant) bool { return m.State == state }); len(names) > 0 {
				return blame(Stuck, HeldUp, "%s %s up barrier %s: the others have waited for %s.", names, agree(names, "hold"), b.Name, Millis(waited))
			}
		}
		return verdict(Stuck, HeldUp, "Barrier %s has waited for %s with %d of %d: the rest have not mapped it.", b.Name, Millis(waited), len(b.Members), b.Height)
	}
	if span == 0 || len(b.Members) == 0 {
		return verdict(OK, "", "Nobody holds up barrier %s: it is not turning.", b.Name)
	}

	shares := make([]float64, len(b.Members))
	for i, m := range b.Members {
		shares[i] = m.Holds
	}
	slices.Sort(shares)
	rounds := float64(len(b.Rounds) - 1)
	least := max(blameShare, blameMillis*rounds/span, blameFactor*shares[(len(shares)-1)/2])
	if len(b.Members) == 2 {
		least = max(least, blameShareOfTwo)
	}
	if names := b.mark(func(m Participant) bool { return m.Holds >= least }); len(names) > 0 {
		worst := shares[len(shares)-1]
		return blame(Slow, HeldUp, "%s %s up barrier %s: %s a round, %.0f%% of the time.", names, agree(names, "hold"), b.Name, Millis(worst*span/rounds), 100*worst)
	}
	return verdict(OK, "", "Nobody holds up barrier %s: %.1f rounds/s.", b.Name, b.Rate)
}

// mark blames the members that are guilty, and returns their names.
func (b *Barrier) mark(guilty func(Participant) bool) (names []string) {
	for i, m := range b.Members {
		if guilty(m) {
			b.Members[i].Blamed = true
			names = append(names, m.Name)
		}
	}
	return names
}
