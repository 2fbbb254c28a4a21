package health

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/lineage"
	"github.com/collage/collage/object"
)

// goneShownFor is how long a node that has gone stays in the view.
const goneShownFor = 30 * time.Second

// A history is each node's last good answer. It turns counters into rates, and misses those who go.
type history map[co.ID]answer

func (h *history) add(seen *sample) Snapshot {
	s := Snapshot{Time: seen.time, Barriers: []Barrier{}, Nodes: []Node{}, Objects: []Object{}, Groups: []Group{}}
	old, next := *h, history{}
	names := map[string]bool{}
	var stalled []Verdict
	for _, a := range seen.answers {
		before, known := old[a.Stats.ID]
		if a.Err == nil {
			s.addNode(a, before)
			s.addObjects(a, before)
		} else {
			s.Nodes = append(s.Nodes, absentNode(a.Stats, "silent", a.Err.Error()))
			if known {
				a = before
			}
			if len(a.barriers) > 0 {
				stalled = append(stalled, blame(Stuck, Silent, "%s does not answer, and it tracks barrier %s.", []string{a.Stats.Name}, title(a.barriers[0].Ref)))
			}
		}
		a.seen = seen.time
		next[a.Stats.ID], names[a.Stats.Name] = a, true
	}
	for _, name := range seen.expect {
		if !names[name] {
			s.Nodes, names[name] = append(s.Nodes, Node{Name: name, State: "absent"}), true
		}
	}
	for id, a := range old {
		if _, here := next[id]; !here && !names[a.Stats.Name] && !a.IsTool() && seen.time.Sub(a.seen) < goneShownFor && !seen.replaces(a) {
			next[id] = a
			s.Nodes = append(s.Nodes, absentNode(a.Stats, "gone", ""))
		}
	}
	*h = next
	slices.SortFunc(s.Nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	for _, a := range seen.answers {
		for _, status := range a.barriers {
			s.Barriers = append(s.Barriers, JudgeBarrier(status, a.Stats.Name, func(n int) []string { return s.suspects(a.condition.Gone, n) }))
		}
	}
	slices.SortStableFunc(s.Barriers, func(a, b Barrier) int { return worseFirst(a.Verdict, b.Verdict) })
	s.judge(seen, stalled)
	return s
}

var processID = regexp.MustCompile(`-\d+$`)

func stem(a answer) string { return processID.ReplaceAllString(a.Stats.Name, "") }

// replaces reports whether a node has started since one was last seen, and has taken its place.
// A default name ends in the process id, so a restart changes it.
func (s *sample) replaces(gone answer) bool {
	served := map[string]bool{}
	for _, o := range gone.objects {
		served[o.Ref.Name] = o.Ref.Name != ""
	}
	return slices.ContainsFunc(s.answers, func(a answer) bool {
		if a.Err != nil || a.Stats.Uptime > s.time.Sub(gone.seen) {
			return false
		}
		return stem(a) == stem(gone) || slices.ContainsFunc(a.objects, func(o object.Info) bool { return served[o.Ref.Name] })
	})
}

func absentNode(stats co.Stats, state, why string) Node {
	n := Node{ID: stats.ID.String(), Name: stats.Name, State: state, Error: why}
	if len(stats.Addrs) > 0 {
		n.Addr = stats.Addrs[0]
	}
	return n
}

// rate takes a counter that went back for one that began anew, as that of a redialled link does.
func rate(now, before uint64, over time.Duration) float64 {
	if over <= 0 {
		return 0
	}
	if now >= before {
		now -= before
	}
	return float64(now) / over.Seconds()
}

// addNode takes rates by the node's own clock, so that a late answer does not bend them.
// Those of a new node are since its start.
func (s *Snapshot) addNode(a, before answer) {
	over := a.Stats.Uptime - before.Stats.Uptime
	n := absentNode(a.Stats, "up", "")
	n.Lost = a.Stats.Lost
	links := map[co.ID]co.PeerStats{}
	for _, p := range before.Stats.Peers {
		links[p.ID] = p
	}
	for _, p := range a.Stats.Peers {
		if isObserver(p.Labels) {
			continue
		}
		n.Peers++
		n.Trip = max(n.Trip, ms(p.RoundTrip))
		n.Sent += rate(p.BytesSent, links[p.ID].BytesSent, over)
		n.Received += rate(p.BytesReceived, links[p.ID].BytesReceived, over)
		n.Queued += p.BytesQueued
	}
	s.Nodes = append(s.Nodes, n)

	groups := map[string]co.GroupStats{}
	for _, g := range before.Stats.Groups {
		groups[g.Addr] = g
	}
	for _, g := range a.Stats.Groups {
		was := groups[g.Addr]
		if g.BytesSent == was.BytesSent && g.Window == 0 {
			g.Slowest = "" // nobody is behind a node that sends nothing
		}
		s.Groups = append(s.Groups, Group{
			Node: n.Name, Address: g.Addr, Evictions: g.Evictions, Slowest: g.Slowest,
			Sent: rate(g.BytesSent, was.BytesSent, over), Received: rate(g.BytesReceived, was.BytesReceived, over),
			Repairs: rate(g.RepairsSent, was.RepairsSent, over), Asked: rate(g.RepairsAsked, was.RepairsAsked, over),
		})
	}
}

func (s *Snapshot) addObjects(a, before answer) {
	versions := map[co.ID]object.Version{}
	for _, info := range before.objects {
		versions[info.Ref.ID] = info.Ref.Version
	}
	for _, info := range a.objects {
		o := Object{Name: title(info.Ref), Master: a.Stats.Name, Version: uint64(info.Ref.Version), Size: info.Size, Replicas: len(info.Replicas)}
		o.Failover, o.named, o.replicas = ObjectFailover(info), info.Ref.Name != "", info.Replicas
		if was, known := versions[info.Ref.ID]; known && info.Ref.Version >= was {
			o.Rate = rate(uint64(info.Ref.Version-was)%lineage.Stride, 0, a.listed.Sub(before.listed)) // a promotion's leap is no commit
		}
		for _, r := range info.Replicas {
			if r.Lag > o.Lag {
				o.Lag, o.Furthest = r.Lag, r.Name
			}
		}
		s.Objects = append(s.Objects, o)
	}
}

func title(ref object.Ref) string { return cmp.Or(ref.Name, ref.ID.String()) }
