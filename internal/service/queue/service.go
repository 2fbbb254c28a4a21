// Package queue runs work queues, and knows their items as bytes. Package object/queue gives them their types.
//
// The protocol is two state machines: the master's ledger and the consumer's inbox.
// Master and Consumer drive them.
package queue

import (
	"sync"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
)

const (
	// MaxPrefetch bounds the items that a consumer fetches ahead.
	MaxPrefetch  = 1 << 16
	maxWaiting   = 1 << 16 // further calls on one consumer wait their turn unreported
	maxConsumers = 1 << 12 // of one queue
)

// A Service is the masters and consumers on one node.
type Service struct {
	node      *node.Node
	consumers attach.Table[*Consumer]

	mu          sync.Mutex // also guards each master and subscriber
	closed      bool
	masters     map[uint64]*Master // by handle
	subscribers attach.Index[*subscriber]
}

// New returns the service for a node that is starting.
func New(n *node.Node) *Service { return &Service{node: n, masters: map[uint64]*Master{}} }

// Of returns n's queues.
func Of(n *node.Node) *Service { return n.Service(wire.Queues).(*Service) }

// Receive implements node.Service.
func (s *Service) Receive(from *node.Peer, m link.Message) error {
	if m.Kind < kindJoin || m.Kind > kindEnded {
		return nil // of a newer release
	}
	r := wire.Read(m.Data)
	at := attach.Address{Peer: from, Number: r.Uint()}
	switch {
	case r.Err() != nil:
	case m.Kind <= kindLeave:
		s.fromConsumer(at, m.Kind, &r)
	default:
		if c, ok := s.consumers.Get(at); ok {
			return c.receive(at.Number, m, &r)
		}
	}
	return r.Err()
}

func (s *Service) fromConsumer(at attach.Address, kind wire.Kind, r *wire.Reader) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub, joined := s.subscribers.Get(at)
	if kind != kindJoin {
		if joined {
			sub.receive(kind, r)
		}
		return
	}
	switch m := s.masters[r.Uint()]; {
	case joined || r.Err() != nil:
	case m == nil:
		sendEnded(at, attach.ErrMasterClosed)
	default:
		m.subscribe(at)
	}
}

// PeerGone implements node.Service.
func (s *Service) PeerGone(p *node.Peer) {
	s.consumers.PeerGone(p)
	s.mu.Lock()
	defer s.mu.Unlock()
	gone := map[*Master][]*account{}
	for _, sub := range s.subscribers.Take(p) {
		gone[sub.master] = append(gone[sub.master], sub.remove())
	}
	for m, accounts := range gone {
		m.ledger.leave(accounts...)
	}
}

// Close implements node.Service. The masters of this node's consumers learn of it by the goodbye.
func (s *Service) Close() {
	for _, c := range s.consumers.Close() {
		c.mu.Lock()
		c.finish(node.ErrClosed)
		c.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, m := range s.masters {
		m.finish(node.ErrClosed, attach.ErrMasterClosed)
	}
}
