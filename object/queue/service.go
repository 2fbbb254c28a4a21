package queue

import (
	"context"
	"fmt"
	"sync"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/object"
)

var errMasterClosed = fmt.Errorf("%w: it was closed", object.ErrMasterGone)

// A service is the masters and consumers on one node.
type service struct {
	node *node.Node

	mu         sync.Mutex // also guards each host and client
	closed     bool
	hosts      map[uint64]*host // by handle
	seats      map[address]seat
	clients    map[uint64]*client // by number
	lastNumber uint64
}

// A seat is a consumer, as its master's node sees it.
type seat struct {
	host    *host
	account *account
}

func init() {
	node.Provide(wire.Queues, func(n *node.Node) node.Service {
		return &service{node: n, hosts: map[uint64]*host{}, seats: map[address]seat{}, clients: map[uint64]*client{}}
	})
}

func serviceOf(n *co.Node) *service { return node.Of(n).Service(wire.Queues).(*service) }

// A watch is where the calls on one master or consumer wait.
type watch struct {
	end     error         // why no call can succeed any more
	changed chan struct{} // set while one waits
}

func (w *watch) notify() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// await waits for cond, unless w has ended. The caller holds s.mu.
func (s *service) await(ctx context.Context, w *watch, cond func() bool) error {
	for w.end == nil && !cond() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if w.changed == nil {
			w.changed = make(chan struct{})
		}
		changed := w.changed
		s.mu.Unlock()
		s.node.Links().Rest()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	return w.end
}

// Receive implements node.Service.
func (s *service) Receive(from *node.Peer, m link.Message) error {
	if m.Kind < kindJoin || m.Kind > kindEnded {
		return nil // of a newer release
	}
	r := wire.Read(m.Data)
	at := address{from, r.Uint()}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch c := s.clients[at.number]; {
	case r.Err() != nil:
	case m.Kind == kindJoin:
		if handle := r.Uint(); r.Err() == nil {
			s.onJoin(at, s.hosts[handle])
		}
	case m.Kind <= kindLeave:
		s.onSeat(at, m.Kind, &r)
	case c != nil && c.peer == from:
		return c.hear(m, &r)
	}
	return r.Err()
}

func (s *service) onJoin(at address, h *host) {
	switch _, repeated := s.seats[at]; {
	case repeated:
	case h == nil:
		at.ended(errMasterClosed)
	case len(h.accounts) >= maxConsumers:
		at.ended(fmt.Errorf("%w: a queue has at most %d consumers", co.ErrOverloaded, maxConsumers))
	default:
		s.seats[at] = seat{h, h.join(at)}
		at.peer.Notify(kindJoined, at.begin())
	}
}

func (s *service) onSeat(at address, kind wire.Kind, r *wire.Reader) {
	seat, ok := s.seats[at]
	if !ok {
		return
	}
	switch kind {
	case kindReport:
		if rep := readReport(r); r.Err() == nil {
			seat.host.report(seat.account, rep)
		}
	case kindDone:
		seat.host.done(seat.account, r.Uint())
		seat.host.notify()
	case kindLeave:
		delete(s.seats, at)
		seat.host.leave(seat.account)
	}
}

func lost(cause error) error { return fmt.Errorf("%w: %w", object.ErrMasterGone, cause) }

// PeerGone implements node.Service.
func (s *service) PeerGone(p *node.Peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	gone := map[*host][]*account{}
	for at, seat := range s.seats {
		if at.peer == p {
			delete(s.seats, at)
			gone[seat.host] = append(gone[seat.host], seat.account)
		}
	}
	for h, accounts := range gone {
		h.leave(accounts...)
	}
	for _, c := range s.clients {
		if c.peer == p {
			c.finish(lost(p.Err()))
		}
	}
}

// Close implements node.Service. The masters of this node's consumers learn of it by the goodbye.
func (s *service) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, c := range s.clients {
		c.finish(node.ErrClosed)
	}
	for _, h := range s.hosts {
		h.finish(node.ErrClosed)
	}
}
