// Package command carries named requests between nodes. It knows them as bytes;
// co.Command gives them their types.
package command

import (
	"context"
	"sync"
	"time"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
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

	mu            sync.Mutex
	closed        bool
	handlers      map[string]Handler
	handlerSet    wait.Cond
	peers         map[*node.Peer]*peerState
	running       int             // calls in handlers
	quiet         wait.Cond       // running is zero
	tokenRequests []*tokenRequest // the line for this node's send token

	leftovers leftovers
}

// A peerState is the commands between this node and one peer. Service.mu guards it.
type peerState struct {
	peer                  *node.Peer
	calls, results, sends link.Sender

	lastCall uint64
	waiting  map[uint64]*call

	handling map[uint64]context.CancelFunc
	holding  int64 // bytes of the requests in handling

	lastSend uint64
	out      [accounts]outbox
	in       inbox

	tokenRequests int // in Service.tokenRequests
}

// New returns the service for a node that is starting.
func New(n *node.Node) *Service {
	return &Service{node: n, workers: pool{node: n}, handlers: map[string]Handler{}, peers: map[*node.Peer]*peerState{}}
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
	s.handlerSet.Broadcast()
}

// stateForSending fails if nothing more can be sent to p. The caller holds s.mu.
func (s *Service) stateForSending(p *node.Peer) (*peerState, error) {
	if s.closed {
		return nil, node.ErrClosed
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	return s.state(p), nil
}

func (s *Service) state(p *node.Peer) *peerState {
	ps := s.peers[p]
	if ps == nil {
		ps = &peerState{peer: p, waiting: map[uint64]*call{}, handling: map[uint64]context.CancelFunc{}}
		ps.calls, ps.results, ps.sends = p.NewSender(), p.NewSender(), p.NewSender()
		s.peers[p] = ps
		s.leftovers.allowed = max(s.leftovers.allowed, len(s.peers))
	}
	return ps
}

// Receive implements node.Service.
func (s *Service) Receive(from *node.Peer, m link.Message) error {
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
	ps := s.state(from)
	switch m.Kind {
	case kindCall:
		s.onCall(ps, number, &r, m)
	case kindResult, kindError:
		ps.onAnswer(number, &r, m)
	case kindCancel:
		if cancel := ps.handling[number]; cancel != nil {
			cancel()
		}
		s.dropTokenRequests(ps, func(n uint64) bool { return n == number })
	case kindSend:
		return s.onSend(ps, number, &r, m)
	case kindCredit:
		if account := r.Uint(); account < accounts { // any other is of a newer release
			ps.out[account].credit(int64(number))
		}
	case kindAcquire:
		s.onAcquire(ps, number)
	case kindRelease:
		s.onRelease(ps, number)
	}
	return r.Err()
}

// PeerGone implements node.Service. Sends that have arrived are still handled, within a bound.
func (s *Service) PeerGone(p *node.Peer) {
	var evicted []*peerState
	s.mu.Lock()
	if ps := s.peers[p]; ps != nil {
		delete(s.peers, p)
		ps.end(p.Err())
		s.dropTokenRequests(ps, func(uint64) bool { return true })
		evicted = s.leftovers.add(ps, s.node.Config().Limits.Backlog)
	}
	s.mu.Unlock()
	for _, ps := range evicted {
		s.node.Log().Warn("sends dropped: peers that have left hold more than Limits.Backlog", "from", ps.peer.Name())
		ps.in.order.sweep()
	}
}

func (ps *peerState) end(err error) {
	for number, c := range ps.waiting {
		delete(ps.waiting, number)
		c.finish(buffer.Slice{}, err)
	}
	for _, cancel := range ps.handling {
		cancel()
	}
	for account := range ps.out {
		ps.out[account].credit(0)
	}
}

// Close implements node.Service.
func (s *Service) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, ps := range s.peers {
		ps.end(node.ErrClosed)
	}
	if s.running > 0 {
		grace, cancel := context.WithTimeout(context.Background(), closeGrace)
		defer cancel()
		_ = s.quiet.Wait(grace, &s.mu, nil) // handlers that take longer lose their answers
	}
}
