package top

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/lineage"
	"github.com/collage/collage/object"
)

const (
	// patience is how long a node may take to answer. Listing objects takes half of it if a replica is frozen.
	patience = time.Second
	// mourning is how long a node that has gone stays in the view.
	mourning = 30 * time.Second
	// warmUp is the longest time over which the first frame's rates are taken.
	warmUp = 300 * time.Millisecond
)

// Watch gives a snapshot of n's cluster every interval, until ctx ends.
func Watch(ctx context.Context, n *co.Node, interval time.Duration) iter.Seq[Snapshot] {
	return func(yield func(Snapshot) bool) {
		var h history
		h.add(ask(ctx, n), time.Now())
		timer := time.NewTimer(min(interval, warmUp))
		defer timer.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-timer.C:
			}
			timer.Reset(interval)
			answers := ask(ctx, n)
			if ctx.Err() != nil || !yield(h.add(answers, time.Now())) {
				return
			}
		}
	}
}

// An answer is what one node told.
type answer struct {
	cli.Member
	barriers []barrier.Status
	objects  []object.Info
	listed   time.Time // when objects came
	seen     time.Time
}

func isTop(labels map[string]string) bool { return labels[cli.ToolLabel] == "top" }

func ask(ctx context.Context, n *co.Node) []answer {
	members := slices.DeleteFunc(cli.Survey(ctx, n, patience), func(m cli.Member) bool { return isTop(m.Stats.Labels) })
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answers := make([]answer, len(members))
	var calls sync.WaitGroup
	for i, m := range members {
		a := &answers[i]
		if a.Member = m; m.Err != nil {
			continue
		}
		calls.Go(func() {
			if a.barriers, a.Err = barrier.ListPeer(ctx, m.Peer); a.Err == nil {
				a.objects, a.Err = object.ListPeer(ctx, m.Peer)
				a.listed = time.Now()
			}
		})
	}
	calls.Wait()
	return answers
}

// A history is each node's last good answer. It turns counters into rates, and misses those who go.
type history map[co.ID]answer

func (h *history) add(answers []answer, now time.Time) Snapshot {
	s := Snapshot{Time: now, Barriers: []Barrier{}, Nodes: []Node{}, Objects: []Object{}, Groups: []Group{}}
	old, next := *h, history{}
	names := map[string]bool{}
	var stalled []Verdict
	for _, a := range answers {
		before, known := old[a.Stats.ID]
		for _, status := range a.barriers {
			s.Barriers = append(s.Barriers, judge(status, a.Stats.Name))
		}
		if a.Err == nil {
			s.addNode(a, before)
			s.addObjects(a, before)
		} else {
			s.Nodes = append(s.Nodes, absentNode(a.Stats, "silent", a.Err.Error()))
			if known {
				a = before
			}
			if len(a.barriers) > 0 {
				stalled = append(stalled, blame(Stuck, "%s does not answer, and it tracks barrier %s.", []string{a.Stats.Name}, title(a.barriers[0].Ref)))
			}
		}
		a.seen = now
		next[a.Stats.ID], names[a.Stats.Name] = a, true
	}
	for id, a := range old {
		// One that was restarted has a new id and its old name, and a tool is expected to go.
		if _, here := next[id]; !here && !names[a.Stats.Name] && !a.IsTool() && now.Sub(a.seen) < mourning {
			next[id] = a
			s.Nodes = append(s.Nodes, absentNode(a.Stats, "gone", ""))
		}
	}
	*h = next
	slices.SortFunc(s.Nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	slices.SortStableFunc(s.Barriers, func(a, b Barrier) int { return b.Verdict.Level.rank() - a.Verdict.Level.rank() })
	s.Verdict = s.judge(stalled)
	return s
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
		if isTop(p.Labels) {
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
		o.Failover = cli.ObjectFailover(info)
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
