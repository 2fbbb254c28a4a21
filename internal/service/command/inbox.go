package command

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
)

// An inbox puts a link's sends back in order: small ones overtake large ones on the way.
// The library's own are then handled at once, and the application's wait in line. So a send
// follows an earlier preload, and a preload never waits for the application.
type inbox struct {
	waiting map[uint64]send
	sorted  uint64 // the last sequence number that has left waiting
	ownBusy bool   // one of the library's is being handled, and sorting waits for it

	line []send
	busy bool // a worker has the line, and turn
	turn *turn

	held [accounts]int64 // cost of those not yet handled
	owed [accounts]int64 // cost of those handled, and not yet credited

	leftOver bool // listed in Service.leftovers
}

type send struct {
	name    string
	request buffer.Slice
}

// A turn is what the handlers of a link's sends share, through their context.
type turn struct {
	service *Service
	link    *link
	ctx     context.Context
	name    string // of the present send
	size    int
	last    *job // the latest send that went to a queue

	queue   atomic.Pointer[Queue] // that of last, which holds all of the link's queued sends
	dropped chan struct{}         // closed when they are not to be handled
}

type turnKey struct{}

// await keeps the sends in order where one for q, or for no queue, follows some in another queue.
func (t *turn) await(ctx context.Context, q *Queue) error {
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
func (t *turn) settler() func(error) {
	name, size := t.name, t.size
	return func(err error) {
		t.service.report(t.link, name, err)
		t.service.mu.Lock()
		defer t.service.mu.Unlock()
		t.service.pay(t.link, application, size)
	}
}

func (s *Service) onSend(l *link, sequence uint64, r *wire.Reader, m node.Message) error {
	in, name := &l.in, r.Text()
	if _, repeated := in.waiting[sequence]; repeated || sequence <= in.sorted || r.Err() != nil {
		return r.Err()
	}
	limits, held := s.node.Config().Limits, &in.held[accountFor(name)]
	if *held += cost(len(r.Rest())); *held-limits.Queue-cost(0) > limits.Message {
		return errors.New("it sends commands without credit")
	}
	if in.waiting == nil {
		in.waiting, in.turn = map[uint64]send{}, &turn{service: s, link: l, dropped: make(chan struct{})}
		in.turn.ctx = context.WithValue(s.node.Context(), turnKey{}, in.turn)
	}
	in.waiting[sequence] = send{name, m.Keep(r.Rest())}
	s.sort(l)
	return nil
}

// sort passes sends on until the next in order has not arrived. The caller holds s.mu.
func (s *Service) sort(l *link) {
	in := &l.in
	for !in.ownBusy && !s.closed {
		next, ok := in.waiting[in.sorted+1]
		if !ok {
			return
		}
		in.sorted++
		delete(in.waiting, in.sorted)
		if accountFor(next.name) == library {
			in.ownBusy = true
			s.workers.run(func() { s.handleOwn(l, next) })
		} else if in.line = append(in.line, next); !in.busy {
			in.busy = true
			s.workers.run(func() { s.handleLine(l) })
		}
	}
}

func (s *Service) handleOwn(l *link, next send) {
	_, err := s.invoke(s.node.Context(), l.peer, next.name, next.request, nil)
	s.report(l, next.name, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pay(l, library, len(next.request.Data))
	l.in.ownBusy = false
	s.sort(l)
}

func (s *Service) handleLine(l *link) {
	in, t := &l.in, l.in.turn
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(in.line) > 0 && !s.closed {
		next := in.line[0]
		if in.line[0] = (send{}); len(in.line) == 1 {
			in.line = in.line[:0] // keeps the storage
		} else {
			in.line = in.line[1:]
		}
		s.mu.Unlock()
		t.name, t.size = next.name, len(next.request.Data)
		_, err := s.invoke(t.ctx, l.peer, next.name, next.request, nil)
		queued := errors.Is(err, errQueued)
		if !queued {
			s.report(l, next.name, err)
		}
		s.mu.Lock()
		if !queued {
			s.pay(l, application, t.size)
		}
	}
	in.busy = false
}

// report logs a send's failure, as there is no caller to hear of it.
func (s *Service) report(l *link, name string, err error) {
	s.logPanic(name, err)
	if err != nil && s.node.Context().Err() == nil && !errors.Is(err, errDropped) {
		s.node.Log().Warn("command failed", "command", name, "from", l.peer.Name(), "error", err)
	}
}

// pay gives credit for a send that was handled. The caller holds s.mu.
func (s *Service) pay(l *link, account, size int) {
	in := &l.in
	if in.held[account] -= cost(size); in.leftOver && in.unhandled() == 0 {
		s.leftovers.remove(l)
	}
	if in.owed[account] += cost(size); in.owed[account] > s.node.Config().Limits.Queue/4 {
		l.peer.Urgent(kindCredit, wire.Fields{}.Uint(uint64(in.owed[account])).Count(account))
		in.owed[account] = 0
	}
}
