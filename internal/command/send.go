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

// errFull is post's answer in place of a wait.
var errFull = errors.New("the peer's queue is full")

// Send queues a request for each peer, and returns the failures by the peers' places in to.
// Peers with room come first, so that one that has stalled costs no other the request.
func (s *Service) Send(ctx context.Context, name string, request *buffer.Buffer, to []*plane.Peer) (failed map[int]error) {
	for i, p := range to {
		if err := s.post(ctx, p, name, request, len(to) == 1); err != nil {
			if failed == nil {
				failed = map[int]error{}
			}
			failed[i] = err
		}
	}
	for i, p := range to {
		if errors.Is(failed[i], errFull) {
			failed[i] = s.post(ctx, p, name, request, true)
		}
	}
	return failed
}

// post queues a send once there is room and credit for it.
func (s *Service) post(ctx context.Context, to *plane.Peer, name string, request *buffer.Buffer, wait bool) error {
	if err := errors.Join(ctx.Err(), to.Fits(request.Len())); err != nil {
		return err
	}
	if !wait && !to.HasRoom(request.Len()) {
		return errFull
	}
	if err := to.Room(ctx, request.Len()); err != nil {
		return err
	}
	for {
		credited, err := s.postOnCredit(to, name, request)
		if credited == nil {
			return err
		}
		if !wait {
			return errFull
		}
		select {
		case <-credited:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// postOnCredit queues a send, or returns a channel that is closed when it is worth another try.
// Numbering and queueing are one step: a goodbye between them would leave a gap, and strand later sends.
func (s *Service) postOnCredit(to *plane.Peer, name string, request *buffer.Buffer) (<-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.linkTo(to)
	if err != nil {
		return nil, err
	}
	// Credit comes back in quarters of the window, so less than that may never be paid.
	o, window, price := &l.out, to.Window(), cost(request.Len())
	if o.unpaid > window/4 && o.unpaid+price > window {
		if o.credited == nil {
			o.credited = make(chan struct{})
		}
		return o.credited, nil
	}
	o.last++
	o.unpaid += price
	to.Post(kindSend, make(wire.Fields, 0, 96).Uint(o.last).Text(name), buffer.Whole(request))
	return nil, nil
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
