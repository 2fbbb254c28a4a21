package command

import (
	"context"
	"errors"

	"github.com/collage/collage/internal/buffer"
	"github.com/collage/collage/internal/plane"
	"github.com/collage/collage/internal/wire"
)

// cost is what a waiting send counts against the receiver's window, its bookkeeping included.
func cost(size int) int64 { return int64(size) + 256 }

// An outbox is the sending side of a link's sends, which wait for the receiver's credit.
type outbox struct {
	last     uint64
	unpaid   int64
	credited chan struct{} // set while a sender waits
}

func (o *outbox) credit(amount int64) {
	o.unpaid -= amount
	if o.credited != nil {
		close(o.credited)
		o.credited = nil
	}
}

// An inbox puts a link's sends back in order: small ones overtake large ones on the way.
type inbox struct {
	waiting map[uint64]send
	handled uint64
	held    int64 // cost of those waiting
	owed    int64 // cost of those handled, and not yet credited
	busy    bool
}

type send struct {
	name    string
	request buffer.Slice
}

// Send queues a request for each peer, and returns the failures by the peers' places in to.
func (s *Service) Send(ctx context.Context, name string, request *buffer.Buffer, to []*plane.Peer) (failed map[int]error) {
	for i, p := range to {
		sequence, err := s.admit(ctx, p, request.Len())
		if err == nil {
			p.Post(kindSend, make(wire.Fields, 0, 96).Uint(sequence).Text(name), buffer.Whole(request))
			continue
		}
		if failed == nil {
			failed = map[int]error{}
		}
		failed[i] = err
	}
	return failed
}

// admit waits for room and credit, and numbers a send that must then be posted.
func (s *Service) admit(ctx context.Context, to *plane.Peer, size int) (sequence uint64, err error) {
	if err := errors.Join(ctx.Err(), to.Fits(size)); err != nil {
		return 0, err
	}
	if err := to.Room(ctx, size); err != nil {
		return 0, err
	}
	for {
		s.mu.Lock()
		l, err := s.linkTo(to)
		if err != nil {
			s.mu.Unlock()
			return 0, err
		}
		// Credit comes back in quarters of the window, so less than that may never be paid.
		o, window := &l.out, to.Window()
		if o.unpaid <= window/4 || o.unpaid+cost(size) <= window {
			o.last++
			o.unpaid += cost(size)
			sequence = o.last
			s.mu.Unlock()
			return sequence, nil
		}
		if o.credited == nil {
			o.credited = make(chan struct{})
		}
		credited := o.credited
		s.mu.Unlock()
		select {
		case <-credited:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func (s *Service) onSend(l *link, sequence uint64, r *wire.Reader, m plane.Message) error {
	in, name := &l.in, r.Text()
	if _, repeated := in.waiting[sequence]; repeated || sequence <= in.handled || r.Err() != nil {
		return r.Err()
	}
	limits := s.node.Config().Limits
	if in.held += cost(len(r.Rest())); in.held-limits.Queue-cost(0) > limits.Message {
		return errors.New("it sends commands without credit")
	}
	if in.waiting == nil {
		in.waiting = map[uint64]send{}
	}
	in.waiting[sequence] = send{name, m.Keep(r.Rest())}
	if !in.busy && sequence == in.handled+1 {
		in.busy = true
		s.workers.run(func() { s.handleSends(l) })
	}
	return nil
}

// handleSends works through a link's sends until the next in order has not arrived.
func (s *Service) handleSends(l *link) {
	in, window := &l.in, s.node.Config().Limits.Queue
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.closed {
		next, ok := in.waiting[in.handled+1]
		if !ok {
			break
		}
		in.handled++
		delete(in.waiting, in.handled)
		s.mu.Unlock()
		if _, err := s.invoke(s.node.Context(), l.peer, next.name, next.request, nil); err != nil && s.node.Context().Err() == nil {
			s.node.Log().Warn("command failed", "command", next.name, "from", l.peer.Name(), "error", err)
		}
		s.mu.Lock()
		in.held -= cost(len(next.request.Data))
		if in.owed += cost(len(next.request.Data)); in.owed > window/4 {
			l.peer.Urgent(kindCredit, wire.Fields{}.Uint(uint64(in.owed)))
			in.owed = 0
		}
	}
	in.busy = false
}
