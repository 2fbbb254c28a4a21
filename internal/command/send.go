package command

import (
	"context"
	"errors"
	"slices"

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

// affords allows for credit coming back in quarters of the window: less than that may never be paid.
func (o *outbox) affords(size int, window int64) bool {
	return o.unpaid <= window/4 || o.unpaid+cost(size) <= window
}

// spend returns the sequence number of a send that must then be posted.
func (o *outbox) spend(size int) uint64 {
	o.last++
	o.unpaid += cost(size)
	return o.last
}

// awaitCredit returns a channel that is closed when it is worth another try, or nil if it is now.
func (o *outbox) awaitCredit(size int, window int64) <-chan struct{} {
	if o.affords(size, window) {
		return nil
	}
	if o.credited == nil {
		o.credited = make(chan struct{})
	}
	return o.credited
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
// Peers with room come first and together, so that one that has stalled costs no other the request.
func (s *Service) Send(ctx context.Context, name string, request *buffer.Buffer, to []*plane.Peer) (failed map[int]error) {
	fail := func(i int, err error) {
		if failed == nil {
			failed = map[int]error{}
		}
		failed[i] = err
	}
	left := make([]int, 0, 16)
	for i, p := range to {
		if err := errors.Join(ctx.Err(), p.Fits(request.Len())); err != nil {
			fail(i, err)
		} else {
			left = append(left, i)
		}
	}
	head := make(wire.Fields, 0, 96).Text(name)
	for roomy := -1; ; {
		var credited <-chan struct{}
		ready := make([]plane.Recipient, 0, 16)
		// Numbering and queueing are one step: a goodbye between them would leave a gap, and strand later sends.
		s.mu.Lock()
		left = slices.DeleteFunc(left, func(i int) bool {
			l, err := s.linkTo(to[i])
			switch {
			case err != nil:
				fail(i, err)
			case i != roomy && !to[i].HasRoom(request.Len()) || !l.out.affords(request.Len(), to[i].Window()):
				return false
			default:
				ready = append(ready, plane.Recipient{Peer: to[i], Number: l.out.spend(request.Len())})
			}
			return true
		})
		s.node.Broadcast(kindSend, ready, head, buffer.Whole(request))
		if len(left) > 0 {
			credited = s.link(to[left[0]]).out.awaitCredit(request.Len(), to[left[0]].Window())
		}
		s.mu.Unlock()
		if len(left) == 0 {
			return failed
		}
		roomy = left[0]
		if err := awaitTurn(ctx, to[roomy], request.Len(), credited); err != nil {
			fail(roomy, err)
			left = left[1:]
		}
	}
}

func awaitTurn(ctx context.Context, to *plane.Peer, size int, credited <-chan struct{}) error {
	if credited != nil {
		select {
		case <-credited:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return to.Room(ctx, size)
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
