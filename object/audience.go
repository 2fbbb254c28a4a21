package object

import (
	"fmt"
	"slices"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/node"
)

// An audience is a master's subscribers on one node and one feed, which share each message.
type audience struct {
	peer        *node.Peer
	feed        uint64
	selection   []string
	subscribers []*subscriber
	live        int
}

// The methods below are called with m.mu held.

// spread sends the version just made to everyone who follows.
func (m *Master) spread(change *buffer.Buffer) {
	sharing := make([]*audience, 0, 16)
	for _, a := range m.audience {
		for _, sub := range a.subscribers {
			sub.tellNewer()
		}
		switch {
		case a.live == 0:
		case a.selection == nil && a.peer.Fits(change.Len()) == nil:
			sharing = append(sharing, a)
		default:
			if err := m.sendChange(m.Version(), change, a.selection, a); err != nil {
				m.cutOff(a, m.Version()-1, fmt.Errorf("%w: %w", ErrGone, err))
			}
		}
	}
	_ = m.sendChange(m.Version(), change, nil, sharing...) // it fits them all
}

// cutOff stops sending to a node's replicas. Each can start again from a snapshot.
func (m *Master) cutOff(a *audience, last Version, err error) {
	for _, sub := range a.subscribers {
		if sub.live {
			sub.tellEndAfter(last, err)
			sub.setLive(false)
		}
	}
}

// obstacles reports whether a replica that may hold the master up is too far behind,
// and else a node, other than the exempt, whose queue has no room for size bytes.
func (m *Master) obstacles(size int, exempt []*audience) (behind bool, full *audience) {
	for _, a := range m.audience {
		for _, sub := range a.subscribers {
			if sub.live && sub.most > 0 && uint64(m.Version()-sub.synced) >= sub.most {
				return true, nil
			}
		}
		if full == nil && a.live > 0 && !a.peer.HasRoom(size) && !slices.Contains(exempt, a) {
			full = a
		}
	}
	return false, full
}
