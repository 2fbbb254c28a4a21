package health

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
)

// A Member is a node of the cluster. If it could not be reached or did not answer, Err says why,
// Peer may be nil, and Stats holds only what its neighbour knew.
type Member struct {
	Peer  *co.Peer
	Stats co.Stats
	Err   error
}

// IsTool reports whether the member is a run of the collage command.
func (m Member) IsTool() bool { return m.Stats.Labels[wire.ToolLabel] != "" }

// Survey connects to every node that n's peers lead to, and returns them by name, without n.
// One that is frozen costs patience, and no more.
func Survey(ctx context.Context, n *co.Node, patience time.Duration) []Member {
	var (
		mu      sync.Mutex
		visits  sync.WaitGroup
		members []Member
		seen    = map[co.ID]bool{n.ID(): true}
		visit   func(via *co.Peer, neighbours []co.PeerStats)
	)
	visit = func(via *co.Peer, neighbours []co.PeerStats) {
		mu.Lock()
		defer mu.Unlock()
		for _, known := range neighbours {
			if seen[known.ID] {
				continue
			}
			seen[known.ID] = true
			visits.Go(func() {
				m := askStats(ctx, n, known, patience)
				if m.Err != nil && hasLeft(ctx, n, via, known.ID, patience) {
					return
				}
				visit(m.Peer, m.Stats.Peers)
				mu.Lock()
				defer mu.Unlock()
				members = append(members, m)
			})
		}
	}
	visit(nil, n.Stats().Peers)
	visits.Wait()
	slices.SortFunc(members, func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Stats.Name, b.Stats.Name), slices.Compare(a.Stats.ID[:], b.Stats.ID[:]))
	})
	return members
}

// hasLeft asks the node that told of id, which is n for a nil via, whether it still knows it.
func hasLeft(ctx context.Context, n *co.Node, via *co.Peer, id co.ID, patience time.Duration) bool {
	stats := n.Stats()
	if via != nil {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		var err error
		if stats, err = via.Stats(ctx); err != nil {
			return false
		}
	}
	return !slices.ContainsFunc(stats.Peers, func(p co.PeerStats) bool { return p.ID == id })
}

func askStats(ctx context.Context, n *co.Node, known co.PeerStats, patience time.Duration) (m Member) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if m.Peer, m.Err = n.ConnectID(ctx, known.ID); m.Err == nil {
		m.Stats, m.Err = m.Peer.Stats(ctx)
	}
	if m.Err != nil {
		m.Stats = co.Stats{ID: known.ID, Name: known.Name, Labels: known.Labels}
	}
	return m
}
