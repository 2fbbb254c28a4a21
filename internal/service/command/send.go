package command

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
)

// cost is what a waiting send counts against the receiver's window, its bookkeeping included.
func cost(size int) int64 { return int64(size) + 256 }

// Each account has a window of its own, so that the library's sends never wait for the application.
const (
	application = iota
	library
	accounts
)

// accountFor counts pushes as the application's, since its handlers take them.
func accountFor(name string) int {
	if strings.HasPrefix(name, "co:") && !strings.HasPrefix(name, "co:push/") {
		return library
	}
	return application
}

// An outbox is the sending side of an account's sends, which wait for the receiver's credit.
type outbox struct {
	unpaid   int64
	credited chan struct{} // set while a sender waits
}

// affords allows for credit coming back in quarters of the window: less than that may never be paid.
func (o *outbox) affords(size int, window int64) bool {
	return o.unpaid <= window/4 || o.unpaid+cost(size) <= window
}

// spend returns the sequence number of a send that must then be posted.
func (l *link) spend(account, size int) uint64 {
	l.lastSend++
	l.out[account].unpaid += cost(size)
	return l.lastSend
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

// Send queues a request for each peer, and returns the failures by the peers' places in to.
// Peers with room come first and together, so that one that has stalled costs no other the request.
func (s *Service) Send(ctx context.Context, name string, request *buffer.Buffer, to []*node.Peer) (failed map[int]error) {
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
	head, account := make(wire.Fields, 0, 96).Text(name), accountFor(name)
	for roomy := -1; ; {
		var credited <-chan struct{}
		ready := make([]node.Recipient, 0, 16)
		// Numbering and queueing are one step: a goodbye between them would leave a gap, and strand later sends.
		s.mu.Lock()
		left = slices.DeleteFunc(left, func(i int) bool {
			l, err := s.linkTo(to[i])
			switch {
			case err != nil:
				fail(i, err)
			case i != roomy && !to[i].HasRoom(request.Len()) || !l.out[account].affords(request.Len(), to[i].Window()):
				return false
			default:
				ready = append(ready, node.Recipient{Peer: to[i], Number: l.spend(account, request.Len())})
			}
			return true
		})
		s.node.Broadcast(kindSend, ready, head, buffer.Whole(request))
		if len(left) > 0 {
			credited = s.link(to[left[0]]).out[account].awaitCredit(request.Len(), to[left[0]].Window())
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

func awaitTurn(ctx context.Context, to *node.Peer, size int, credited <-chan struct{}) error {
	if credited != nil {
		select {
		case <-credited:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return to.Room(ctx, size)
}
