package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
)

// Someone is last in every round. To be blamed, a member must cost a real share of the time,
// more than jitter does, and much more than its fellows.
const (
	blameShare  = 0.15
	blameMillis = 1.0 // a round
	blameFactor = 3.0 // times the median member's share
	// stuckMillis is the wait after which the open round matters more than past ones.
	stuckMillis = 1000.0
	// restMillis without a round, and five times the usual gap, make past rounds old news.
	restMillis = 3000.0
	maxNamed   = 3
)

// judge finds who holds a barrier up.
func judge(status barrier.Status, tracker string) Barrier {
	b := Barrier{Name: title(status.Ref), Tracker: tracker, Height: status.Height, Round: status.Round, Members: []Member{}, Rounds: []Round{}}
	b.Failover = cli.BarrierFailover(status)
	onNode := map[co.ID][]uint64{}
	var waited float64
	for state, list := range map[string][]barrier.Participant{"waiting": status.Waiting, "working": status.Missing, "out": status.Idle} {
		for _, p := range list {
			m := Member{Number: p.Number, Name: p.Name, State: state, Late: ms(p.Late)}
			if state == "waiting" {
				m.Waiting = ms(status.Time.Sub(p.Since))
				waited = max(waited, m.Waiting)
			}
			b.Members = append(b.Members, m)
			onNode[p.Node] = append(onNode[p.Node], p.Number)
		}
	}
	slices.SortFunc(b.Members, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Number, b.Number)) })
	for _, info := range status.History {
		if len(info.Arrivals) > 0 {
			b.Rounds = append(b.Rounds, newRound(info, status.Time, onNode))
		}
	}
	span := b.weigh()
	b.Verdict = b.decide(span, waited, status.Grace > 0)
	return b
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

func (b *Barrier) decide(span, waited float64, elastic bool) Verdict {
	if waited >= stuckMillis {
		for _, state := range []string{"working", "out"} {
			if names := b.mark(func(m Member) bool { return m.State == state }); len(names) > 0 {
				return blame(Stuck, "%s %s up barrier %s: the others have waited for %s.", names, holds(names), b.Name, millis(waited))
			}
		}
		return verdict(Stuck, "Barrier %s has waited for %s with %d of %d: the rest have not mapped it.", b.Name, millis(waited), len(b.Members), b.Height)
	}
	if span == 0 || len(b.Members) == 0 {
		return verdict(OK, "Nobody holds up barrier %s: it is not turning.", b.Name)
	}

	shares := make([]float64, len(b.Members))
	for i, m := range b.Members {
		shares[i] = m.Holds
	}
	slices.Sort(shares)
	rounds := float64(len(b.Rounds) - 1)
	least := max(blameShare, blameMillis*rounds/span, blameFactor*shares[(len(shares)-1)/2])
	if names := b.mark(func(m Member) bool { return m.Holds >= least }); len(names) > 0 {
		worst := shares[len(shares)-1]
		return blame(Slow, "%s %s up barrier %s: %s a round, %.0f%% of the time.", names, holds(names), b.Name, millis(worst*span/rounds), 100*worst)
	}
	if elastic {
		if names := b.mark(func(m Member) bool { return m.State == "out" }); len(names) > 0 {
			return blame(Absent, "%s: out of barrier %s, which goes on at %.1f rounds/s.", names, b.Name, b.Rate)
		}
	}
	return verdict(OK, "Nobody holds up barrier %s: %.1f rounds/s.", b.Name, b.Rate)
}

// mark blames the members that are guilty, and returns their names.
func (b *Barrier) mark(guilty func(Member) bool) (names []string) {
	for i, m := range b.Members {
		if guilty(m) {
			b.Members[i].Blamed = true
			names = append(names, m.Name)
		}
	}
	return names
}

// judge returns the worst of the barriers' verdicts, of others, and of what ails the nodes.
func (s *Snapshot) judge(others []Verdict) Verdict {
	byState := map[string][]string{}
	for _, n := range s.Nodes {
		byState[n.State] = append(byState[n.State], n.Name)
	}
	var all []Verdict
	for _, b := range s.Barriers {
		all = append(all, b.Verdict)
	}
	all = slices.Concat(all, others, s.conflicts())
	if names := byState["silent"]; len(names) > 0 {
		all = append(all, blame(Absent, "No answer from %s.", names))
	}
	if len(byState["up"])+len(byState["silent"]) == 0 {
		all = append(all, verdict(Stuck, "No node answers. Still trying to join."))
	}
	if names := byState["gone"]; len(names) > 0 {
		all = append(all, blame(Absent, "Gone from the cluster: %s.", names))
	}
	all = append(all, verdict(OK, "Nobody waits: the cluster has no barrier."))
	return slices.MaxFunc(all, func(a, b Verdict) int { return a.Level.rank() - b.Level.rank() })
}

// conflicts marks the masters that have one name and one epoch. Those without a name go by their ids.
func (s *Snapshot) conflicts() (all []Verdict) {
	masters, nodes := cli.Masters{}, map[string][]string{}
	var names []string
	add := func(name, node string, f *cli.Failover) {
		masters.Add(name, f)
		if nodes[name] = append(nodes[name], node); f.Conflict {
			names = append(names, name)
		}
	}
	for i, o := range s.Objects {
		add(o.Name, o.Master, &s.Objects[i].Failover)
	}
	for i, b := range s.Barriers {
		add(b.Name, b.Tracker, &s.Barriers[i].Failover)
	}
	for _, name := range names {
		all = append(all, blame(Conflict, "%s each have a master of %s, with the same epoch.", nodes[name], name))
	}
	return all
}

func verdict(level Level, format string, args ...any) Verdict {
	return Verdict{level, fmt.Sprintf(format, args...), []string{}}
}

// blame is a verdict whose format takes the names first.
func blame(level Level, format string, names []string, args ...any) Verdict {
	named := slices.Clone(names[:min(len(names), maxNamed)])
	if more := len(names) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("%d more", more))
	}
	list := named[len(named)-1]
	if len(named) > 1 {
		list = strings.Join(named[:len(named)-1], ", ") + " and " + list
	}
	return Verdict{level, fmt.Sprintf(format, append([]any{list}, args...)...), names}
}

func holds(names []string) string {
	if len(names) > 1 {
		return "hold"
	}
	return "holds"
}

func millis(v float64) string {
	switch {
	case v >= 1000:
		return fmt.Sprintf("%.1f s", v/1000)
	case v >= 10:
		return fmt.Sprintf("%.0f ms", v)
	}
	return fmt.Sprintf("%.2f ms", v)
}
