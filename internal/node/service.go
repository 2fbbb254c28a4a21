package node

import (
	"context"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/shm"
	"github.com/collage/collage/internal/wait"
)

// A Service is one protocol on a node. Its methods are called by whoever reads a link,
// so they never run the application's code, and never wait for it or for a peer.
//
// Small messages overtake large ones, and a change of path may repeat a message, so a
// service numbers whatever has to arrive once and in order.
type Service interface {
	// Receive handles a message; an error ends the link. Kinds that it doesn't know it ignores.
	// Calls for one peer never overlap.
	Receive(from *Peer, m link.Message) error
	// PeerGone follows the peer's last message.
	PeerGone(p *Peer)
	// Close wakes the service's blocked calls, and sends what it still owes. Messages may still arrive.
	Close()
}

// A Greeter is a Service that wants to know of new peers.
type Greeter interface{ PeerJoined(p *Peer) }

// Serve adds a service, before the node listens. Services hear of peers, and close, in the order of these calls.
func (n *Node) Serve(id wire.Service, s Service) {
	n.services, n.byID[id] = append(n.services, s), s
}

// Service returns what Serve was given.
func (n *Node) Service(id wire.Service) Service { return n.byID[id] }

func (n *Node) features() uint64 {
	bits := 1<<wire.Link | wire.Features
	if shm.Available && !n.cfg.NoSharedMemory && !poll.Portable() {
		bits |= wire.FeatureSharedMemory
	}
	for id, s := range n.byID {
		if s != nil {
			bits |= 1 << id
		}
	}
	return bits
}

// A Sleeper is a place where goroutines wait for a message. They read the node's links
// while it is likely to come soon, and learn there whether it is. It is a wait.Sleeper.
type Sleeper struct {
	Node *Node
	pace poll.Pace
}

// Sleep takes a signal from ready, a channel of capacity one.
func (s *Sleeper) Sleep(ctx context.Context, ready chan struct{}) error {
	return s.Node.Wait(ctx, ready, &s.pace)
}

// A BlockingSleeper is a wait.Sleeper that never polls. It is for waits that are long, or that the node itself may end.
type BlockingSleeper struct{ Node *Node }

// Sleep takes a signal from ready, a channel of capacity one.
func (r BlockingSleeper) Sleep(ctx context.Context, ready chan struct{}) error {
	r.Node.links.Rest()
	return wait.For(ctx, ready)
}
