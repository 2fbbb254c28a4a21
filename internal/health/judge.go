package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/service/condition"
)

const (
	maxNamed = 3
	// A replica lags when it is behind by both of these.
	lagVersions, lagSeconds = 30, 2
	// maxOffset is far more than NTP leaves, and enough to confuse logs.
	maxOffset = 250 * time.Millisecond
	// hearingTime is what nodes get to hear each other in a group.
	hearingTime = 3 * time.Second
)

// judge fills in the findings and the verdict. It is given those that only the history can tell.
func (s *Snapshot) judge(seen *sample, found []Verdict) {
	for _, b := range s.Barriers {
		found = append(found, b.findings...)
	}
	found = slices.Concat(found, s.conflicts(), s.orphans(seen.answers), s.nodes(seen), s.lags(seen.answers), unheard(seen.answers), clocks(seen.answers))
	s.Findings = append([]Verdict{}, found...) // never null in JSON
	slices.SortStableFunc(s.Findings, worseFirst)
	switch {
	case len(s.Findings) > 0:
		s.Verdict = s.Findings[0]
	case len(s.Barriers) > 0:
		s.Verdict = s.Barriers[0].Verdict
	default:
		s.Verdict = verdict(OK, "", "Nobody waits: the cluster has no barrier.")
	}
}

func worseFirst(a, b Verdict) int { return b.Level.rank() - a.Level.rank() }

func (s *Snapshot) nodes(seen *sample) (all []Verdict) {
	byState := map[string][]string{}
	for _, n := range s.Nodes {
		byState[n.State] = append(byState[n.State], n.Name)
	}
	if len(seen.answers) == 0 {
		all = append(all, verdict(Stuck, Silent, "No node answers."))
	}
	if names := byState["silent"]; len(names) > 0 {
		all = append(all, blame(Absent, Silent, "No answer from %s.", names))
	}
	if names := byState["absent"]; len(names) > 0 {
		all = append(all, blame(Absent, Expected, "Expected, and not in the cluster: %s.", names))
	}
	if names := byState["gone"]; len(names) > 0 {
		all = append(all, blame(Absent, Gone, "Gone from the cluster: %s.", names))
	}
	for _, address := range slices.Sorted(maps.Keys(seen.unanswered)) {
		all = append(all, verdict(Absent, Address, "No node answers at %s: %v.", address, seen.unanswered[address]))
	}
	count := map[string]int{}
	for _, a := range seen.answers {
		if count[a.Stats.Name]++; count[a.Stats.Name] == 2 {
			all = append(all, blame(Conflict, Name, "More than one node is named %s.", []string{a.Stats.Name}))
		}
	}
	return all
}

// conflicts marks the masters that have one name and one epoch. Those without a name go by their ids.
func (s *Snapshot) conflicts() (all []Verdict) {
	masters, nodes := Masters{}, map[rank][]string{}
	var ranks []rank
	add := func(name, node string, f *Failover) {
		masters.Add(name, f)
		r := rank{name, f.Epoch}
		if nodes[r] = append(nodes[r], node); f.Conflict && !slices.Contains(ranks, r) {
			ranks = append(ranks, r)
		}
	}
	for i, o := range s.Objects {
		add(o.Name, o.Master, &s.Objects[i].Failover)
	}
	for i, b := range s.Barriers {
		add(b.Name, b.Tracker, &s.Barriers[i].Failover)
	}
	for _, r := range ranks {
		all = append(all, blame(Conflict, TwoMasters, "%s each have a master of %s, with the same epoch.", nodes[r], r.name))
	}
	return all
}

// orphans finds the nodes that wait for a master.
func (s *Snapshot) orphans(answers []answer) []Verdict {
	var waiters, names []string
	var gone []condition.Gone
	for _, a := range answers {
		if len(a.condition.Wanted) > 0 && !a.IsTool() {
			waiters, names, gone = append(waiters, a.Stats.Name), append(names, a.condition.Wanted...), append(gone, a.condition.Gone...)
		}
	}
	if len(waiters) == 0 {
		return nil
	}
	slices.Sort(names)
	v := blame(Stuck, NoMaster, "%s %s for %s, which no node serves.", waiters, agree(waiters, "wait"), list(slices.Compact(names)))
	if v.Nodes = s.suspects(gone, 1); len(v.Nodes) > 0 {
		v.Text += " " + missing(v.Nodes)
	}
	return []Verdict{v}
}

// suspects names the absent nodes that are expected. Without any, it names so many of those that went last.
func (s *Snapshot) suspects(gone []condition.Gone, most int) []string {
	names, present := []string{}, map[string]bool{}
	for _, n := range s.Nodes {
		if present[n.Name] = n.State == "up"; n.State == "absent" {
			names = append(names, n.Name)
		}
	}
	gone = slices.SortedFunc(slices.Values(gone), func(a, b condition.Gone) int { return cmp.Compare(a.Ago, b.Ago) })
	var went []string
	for _, g := range gone {
		if !present[g.Name] && len(went) < most && !slices.Contains(went, g.Name) && (len(names) == 0 || slices.Contains(names, g.Name)) {
			went = append(went, g.Name)
		}
	}
	if len(went) == most || len(names) == 0 {
		slices.Sort(went)
		return append([]string{}, went...)
	}
	return names
}

func missing(names []string) string { return "Missing: " + list(names) + "." }

func (s *Snapshot) lags(answers []answer) (all []Verdict) {
	watched := map[co.ID]bool{} // a tool may lag as it likes
	for _, a := range answers {
		watched[a.Stats.ID] = !a.IsTool()
	}
	for _, o := range s.Objects {
		var names []string
		var worst uint64
		for _, r := range o.replicas {
			if watched[r.Node] && (r.Dropped || float64(r.Lag) > max(lagVersions, lagSeconds*o.Rate)) {
				names, worst = append(names, r.Name), max(worst, r.Lag)
			}
		}
		if len(names) > 0 {
			all = append(all, blame(Slow, Lag, "%s %s %d versions behind %s.", names, agree(names, "lag"), worst, o.Name))
		}
	}
	return all
}

// unheard finds the groups that have fallen back to unicast. Nodes of the first release give only a count.
func unheard(answers []answer) (all []Verdict) {
	settled := map[co.ID][]co.GroupStats{}
	for _, a := range answers {
		if a.Stats.Uptime > hearingTime {
			settled[a.Stats.ID] = a.Stats.Groups
		}
	}
	for _, a := range answers {
		for _, g := range settled[a.Stats.ID] {
			listing := 0
			for _, p := range a.Stats.Peers {
				if slices.ContainsFunc(settled[p.ID], func(other co.GroupStats) bool { return sameGroup(g.Addr, other.Addr) }) {
					listing++
				}
			}
			if names, told := a.condition.Unicast[g.Addr]; len(names) > 0 {
				all = append(all, blame(Warning, Multicast, "%s %s unicast from %s, in place of the group %s.", slices.Sorted(slices.Values(names)), agree(names, "get"), a.Stats.Name, g.Addr))
			} else if !told && g.Peers < listing {
				all = append(all, blame(Warning, Multicast, "%s is heard in %s by %d of its %d peers that list it.", []string{a.Stats.Name}, g.Addr, g.Peers, listing))
			}
		}
	}
	return all
}

func sameGroup(a, b string) bool {
	x, _ := connection.Parse(a)
	y, _ := connection.Parse(b)
	return x.Host == y.Host && x.Port == y.Port
}

// clocks names those that are far from the median. This host's own clock breaks a tie.
func clocks(answers []answer) (all []Verdict) {
	answers = slices.DeleteFunc(slices.Clone(answers), func(a answer) bool { return a.Err != nil })
	var offsets []time.Duration
	for _, a := range answers {
		offsets = append(offsets, a.clock.Offset)
	}
	if len(offsets)%2 == 0 {
		offsets = append(offsets, 0)
	}
	slices.Sort(offsets)
	for _, a := range answers {
		if off := a.clock.Offset - offsets[len(offsets)/2]; off.Abs() > maxOffset+a.clock.RoundTrip {
			way := "ahead of"
			if off < 0 {
				way = "behind"
			}
			all = append(all, blame(Warning, Clock, "The clock of %s is %s %s the others.", []string{a.Stats.Name}, Millis(ms(off.Abs())), way))
		}
	}
	return all
}

func verdict(level Level, kind Kind, format string, args ...any) Verdict {
	return Verdict{level, kind, fmt.Sprintf(format, args...), []string{}}
}

// blame is a verdict whose format takes the names first.
func blame(level Level, kind Kind, format string, names []string, args ...any) Verdict {
	return Verdict{level, kind, fmt.Sprintf(format, append([]any{list(names)}, args...)...), names}
}

func list(names []string) string {
	named := slices.Clone(names[:min(len(names), maxNamed)])
	if more := len(names) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("%d more", more))
	}
	if len(named) == 1 {
		return named[0]
	}
	return strings.Join(named[:len(named)-1], ", ") + " and " + named[len(named)-1]
}

// agree gives a verb the number of its subjects.
func agree(names []string, verb string) string {
	if len(names) > 1 {
		return verb
	}
	return verb + "s"
}

// Millis is a time for people.
func Millis(v float64) string {
	switch {
	case v >= 1000:
		return fmt.Sprintf("%.1f s", v/1000)
	case v >= 10:
		return fmt.Sprintf("%.0f ms", v)
	}
	return fmt.Sprintf("%.2f ms", v)
}
