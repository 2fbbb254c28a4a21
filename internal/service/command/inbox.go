package command

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/reorder"
)

// An inbox puts a link's sends back in order: small ones overtake large ones on the way.
// The library's own are then handled at once, and the application's wait for each other. So a send
// follows an earlier preload, and a preload never waits for the application.
type inbox struct {
	waiting reorder.Buffer[send]
	ownBusy bool // one of the library's is being handled, and sorting waits for it

	pending []send
	busy    bool // a worker has those, and order
	order   *order

	held [accounts]int64 // cost of those not yet handled
	owed [accounts]int64 // cost of those handled, and not yet credited

	leftOver bool // listed in Service.leftovers
}

type send struct {
	name    string
	request buffer.Slice
}

// An order is what the handlers of a link's sends share, through their context.
type order struct {
	service *Service
	from    *peerState
	ctx     context.Context
	name    string // of the present send
	size    int
	last    *job // the latest send that went to a queue

	queue   atomic.Pointer[Queue] // that of last, which holds all of the link's queued sends
	dropped chan struct{}         // closed when they are not to be handled
}

type orderKey struct{}

// await keeps the sends in order where one for q, or for no queue, follows some in another queue.
func (t *order) await(ctx context.Context, q *Queue) error {
	if t == nil || t.last == nil || t.last.queue == q {
		return nil
	}
	select {
	case <-t.last.done:
		t.last = nil
		return nil
	case <-t.dropped:
		return errDropped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// settler returns what ends the present send, for when the worker has moved on.
func (t *order) settler() func(error) {
	name, size := t.name, t.size
	return func(err error) {
		t.service.report(t.from, name, err)
		t.service.mu.Lock()
		defer t.service.mu.Unlock()
		t.service.pay(t.from, application, size)
	}
}

func (s *Service) onSend(ps *peerState, sequence uint64, r *wire.Reader, m link.Message) error {
	in, name := &ps.in, r.Text()
	if !in.waiting.Wants(sequence) || r.Err() != nil {
		return r.Err()
	}
	limits, held := s.node.Config().Limits, &in.held[accountFor(name)]
	if *held += cost(len(r.Rest())); *held-limits.Queue-cost(0) > limits.Message {
		return errors.New("it sends commands without credit")
	}
	if in.order == nil {
		in.order = &order{service: s, from: ps, dropped: make(chan struct{})}
		in.order.ctx = context.WithValue(s.node.Context(), orderKey{}, in.order)
	}
	in.waiting.Add(sequence, send{name, m.Keep(r.Rest())})
	s.sort(ps)
	return nil
}

// sort passes sends on until the next in order has not arrived. The caller holds s.mu.
func (s *Service) sort(ps *peerState) {
	in := &ps.in
	for in.waiting.Ready() > 0 && !in.ownBusy && !s.closed {
		next := in.waiting.Pop()
		if accountFor(next.name) == library {
			in.ownBusy = true
			s.workers.run(func() { s.handleOwn(ps, next) })
		} else if in.pending = append(in.pending, next); !in.busy {
			in.busy = true
			s.workers.run(func() { s.handlePending(ps) })
		}
	}
}

func (s *Service) handleOwn(ps *peerState, next send) {
	_, err := s.invoke(s.node.Context(), ps.peer, next.name, next.request, nil)
	s.report(ps, next.name, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pay(ps, library, len(next.request.Data))
	ps.in.ownBusy = false
	s.sort(ps)
}

func (s *Service) handlePending(ps *peerState) {
	in, t := &ps.in, ps.in.order
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(in.pending) > 0 && !s.closed {
		next := in.pending[0]
		if in.pending[0] = (send{}); len(in.pending) == 1 {
			in.pending = in.pending[:0] // keeps the storage
		} else {
			in.pending = in.pending[1:]
		}
		s.mu.Unlock()
		t.name, t.size = next.name, len(next.request.Data)
		_, err := s.invoke(t.ctx, ps.peer, next.name, next.request, nil)
		queued := errors.Is(err, errQueued)
		if !queued {
			s.report(ps, next.name, err)
		}
		s.mu.Lock()
		if !queued {
			s.pay(ps, application, t.size)
		}
	}
	in.busy = false
}

// report logs a send's failure, as there is no caller to hear of it.
func (s *Service) report(ps *peerState, name string, err error) {
	s.logPanic(name, err)
	if err != nil && s.node.Context().Err() == nil && !errors.Is(err, errDropped) {
		s.node.Config().Logger.Warn("command failed", "command", name, "from", ps.peer.Name(), "error", err)
	}
}

// pay gives credit for a send that was handled. The caller holds s.mu.
func (s *Service) pay(ps *peerState, account, size int) {
	in := &ps.in
	if in.held[account] -= cost(size); in.leftOver && in.unhandled() == 0 {
		s.leftovers.remove(ps)
	}
	if in.owed[account] += cost(size); in.owed[account] > s.node.Config().Limits.Queue/4 {
		ps.peer.Urgent(kindCredit, wire.Fields{}.Uint(uint64(in.owed[account])).Count(account))
		in.owed[account] = 0
	}
}
