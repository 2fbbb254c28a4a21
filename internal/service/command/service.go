// Package command carries named requests between nodes. It knows them as bytes;
// co.Command gives them their types.
package command

import (
	"context"
	"sync"
	"time"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/transport/poll"
)

const (
	kindCall    = wire.CommandKinds + iota + 1 // number, name, request
	kindResult                                 // number, result
	kindError                                  // number, whether a handler ran, error
	kindCancel                                 // number
	kindSend                                   // sequence number, name, request
	kindCredit                                 // cost of the sends that were handled, account
	kindAcquire                                // number, as of a call
	kindRelease                                // number
)

// MaxCalls bounds the calls from one peer that are being handled.
const MaxCalls = 1024

// closeGrace lets the handler that told its program to quit still send its answer.
const closeGrace = 250 * time.Millisecond

// A Handler answers a request by appending to result. It releases request once it has read it.
// For a Send, result is nil.
type Handler func(ctx context.Context, from *node.Peer, request buffer.Slice, result *buffer.Buffer) error

// A Service is a node's handlers, and its commands under way.
type Service struct {
	node      *node.Node
	workers   pool
	tokenPace poll.Pace

	mu       sync.Mutex
	closed   bool
	handlers map[string]Handler
	newest   chan struct{} // closed and replaced when a handler is set
	links    map[*node.Peer]*link
	running  int           // calls in handlers
	quiet    chan struct{} // set by Close, and closed when running is zero
	claims   []*claim      // the line for this node's send token

	leftovers leftovers
}

// A link is the commands between this node and one peer. Service.mu guards it.
type link struct {
	peer *node.Peer

	lastCall uint64
	waiting  map[uint64]*call

	handling map[uint64]context.CancelFunc
	holding  int64 // bytes of the requests in handling

	lastSend uint64
	out      [accounts]outbox
	in       inbox

	claims int // in Service.claims
}

func init() {
	node.Provide(wire.Commands, func(n *node.Node) node.Service {
		return &Service{
			node:     n,
			workers:  pool{node: n},
			handlers: map[string]Handler{},
			newest:   make(chan struct{}),
			links:    map[*node.Peer]*link{},
		}
	})
}

// Of returns n's commands.
func Of(n *node.Node) *Service { return n.Service(wire.Commands).(*Service) }

// Handle sets the handler for a name, or removes it if h is nil.
func (s *Service) Handle(name string, h Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handlers[name] = h; h == nil {
		delete(s.handlers, name)
	}
	close(s.newest)
	s.newest = make(chan struct{})
}

// linkTo returns the link for sending to p. The caller holds s.mu.
func (s *Service) linkTo(p *node.Peer) (*link, error) {
	if s.closed {
		return nil, node.ErrClosed
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	return s.link(p), nil
}

func (s *Service) link(p *node.Peer) *link {
	l := s.links[p]
	if l == nil {
		l = &link{peer: p, waiting: map[uint64]*call{}, handling: map[uint64]context.CancelFunc{}}
		s.links[p] = l
		s.leftovers.allowed = max(s.leftovers.allowed, len(s.links))
	}
	return l
}

// Receive implements node.Service.
func (s *Service) Receive(from *node.Peer, m node.Message) error {
	if m.Kind < kindCall || m.Kind > kindRelease {
		return nil // of a newer release
	}
	r := wire.Read(m.Data)
	number := r.Uint()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || r.Err() != nil {
		return r.Err()
	}
	l := s.link(from)
	switch m.Kind {
	case kindCall:
		s.onCall(l, number, &r, m)
	case kindResult, kindError:
		l.onAnswer(number, &r, m)
	case kindCancel:
		if cancel := l.handling[number]; cancel != nil {
			cancel()
		}
		s.dropClaims(l, func(n uint64) bool { return n == number })
	case kindSend:
		return s.onSend(l, number, &r, m)
	case kindCredit:
		if account := r.Uint(); account < accounts { // any other is of a newer release
			l.out[account].credit(int64(number))
		}
	case kindAcquire:
		s.onAcquire(l, number)
	case kindRelease:
		s.onRelease(l, number)
	}
	return r.Err()
}

// PeerGone implements node.Service. Sends that have arrived are still handled, within a bound.
func (s *Service) PeerGone(p *node.Peer) {
	var evicted []*link
	s.mu.Lock()
	if l := s.links[p]; l != nil {
		delete(s.links, p)
		l.end(p.Err())
		s.dropClaims(l, func(uint64) bool { return true })
		evicted = s.leftovers.add(l, s.node.Config().Limits.Backlog)
	}
	s.mu.Unlock()
	for _, l := range evicted {
		s.node.Log().Warn("sends dropped: peers that have left hold more than Limits.Backlog", "from", l.peer.Name())
		l.in.turn.sweep()
	}
}

func (l *link) end(err error) {
	for number, c := range l.waiting {
		delete(l.waiting, number)
		c.finish(buffer.Slice{}, err)
	}
	for _, cancel := range l.handling {
		cancel()
	}
	for account := range l.out {
		l.out[account].credit(0)
	}
}

// Close implements node.Service.
func (s *Service) Close() {
	s.mu.Lock()
	s.closed = true
	for _, l := range s.links {
		l.end(node.ErrClosed)
	}
	quiet := make(chan struct{})
	s.quiet = quiet
	running := s.running
	s.mu.Unlock()
	if running > 0 {
		select {
		case <-quiet:
		case <-time.After(closeGrace):
		}
	}
}
