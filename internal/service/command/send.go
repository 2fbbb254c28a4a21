package command

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fanout"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/wait"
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
	first    wait.Mutex // held by the send that has waited longest, so that small ones don't pass it for ever
	credited wait.Cond
}

// affords allows for credit coming back in quarters of the window: less than that may never be paid.
func (o *outbox) affords(size int, window int64) bool {
	return o.unpaid <= window/4 || o.unpaid+cost(size) <= window
}

func (o *outbox) credit(amount int64) {
	o.unpaid -= amount
	o.credited.Broadcast()
}

// A sending is one call of Send.
type sending struct {
	*Service
	name    string
	request *buffer.Buffer
	failed  map[int]error
}

// An admission is credit and room for a send, at the peer with that place in the list.
type admission struct {
	index int
	to    *peerState
	room  link.Room
	err   error
}

// Send queues a request for each peer, and returns the failures by the peers' places in to.
// Peers with room come first and together, so that one that has stalled costs no other the request.
func (s *Service) Send(ctx context.Context, name string, request *buffer.Buffer, to []*node.Peer) (failed map[int]error) {
	send := sending{Service: s, name: name, request: request}
	ready := make([]admission, 0, 16)
	var blocked []admission
	s.mu.Lock()
	for i, p := range to {
		a := admission{index: i, err: errors.Join(ctx.Err(), p.Fits(request.Len()))}
		if a.err == nil {
			a.to, a.err = s.stateForSending(p)
		}
		if a.err != nil || send.tryAdmit(&a) {
			ready = append(ready, a)
		} else {
			blocked = append(blocked, a)
		}
	}
	send.post(ready)
	s.mu.Unlock()
	if len(blocked) > 0 {
		return send.postWhenAdmitted(ctx, blocked)
	}
	return send.failed
}

// tryAdmit is called with s.mu held.
func (s *sending) tryAdmit(a *admission) bool {
	out, size := &a.to.out[accountFor(s.name)], s.request.Len()
	if !out.first.TryLock() {
		return false
	}
	defer out.first.Unlock()
	if !out.affords(size, a.to.peer.Hello().Window) || !a.to.sends.Reserve(&a.room, size, nil) {
		a.room.Release()
		return false
	}
	out.unpaid += cost(size)
	return true
}

func (s *sending) admit(ctx context.Context, a *admission) error {
	out, size := &a.to.out[accountFor(s.name)], s.request.Len()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := out.first.Lock(ctx, &s.mu); err != nil {
		return err
	}
	defer out.first.Unlock()
	for !out.affords(size, a.to.peer.Hello().Window) {
		_, err := s.stateForSending(a.to.peer)
		if err == nil {
			err = out.credited.Wait(ctx, &s.mu, nil)
		}
		if err != nil {
			return err
		}
	}
	s.mu.Unlock()
	err := a.to.sends.Await(ctx, &a.room, size)
	s.mu.Lock()
	if err == nil {
		out.unpaid += cost(size)
	}
	return err
}

// postWhenAdmitted waits for all the peers side by side.
func (s sending) postWhenAdmitted(ctx context.Context, blocked []admission) map[int]error {
	admitted := make(chan admission, len(blocked))
	for _, a := range blocked {
		go func() {
			a.err = s.admit(ctx, &a)
			admitted <- a
		}()
	}
	for left := len(blocked); left > 0; {
		batch := []admission{<-admitted}
		if batch[0].to.peer.SharesGroup() {
			for limit := time.After(fanout.Gathering); limit != nil && len(batch) < left; {
				select {
				case a := <-admitted:
					batch = append(batch, a)
				case <-limit:
					limit = nil
				}
			}
		}
		left -= len(batch)
		s.mu.Lock()
		s.post(batch)
		s.mu.Unlock()
	}
	return s.failed
}

// post numbers and queues in one step, with s.mu held: a goodbye between the two would leave a gap,
// and strand later sends.
func (s *sending) post(admitted []admission) {
	to := make([]fanout.Recipient, 0, 16)
	for _, a := range admitted {
		if a.err == nil {
			_, a.err = s.stateForSending(a.to.peer)
		}
		if a.err != nil {
			if a.room.Release(); s.failed == nil {
				s.failed = map[int]error{}
			}
			s.failed[a.index] = a.err
			continue
		}
		a.to.lastSend++
		to = append(to, fanout.Recipient{Room: a.room, Number: a.to.lastSend})
	}
	s.node.Fanout().Send(kindSend, to, make(wire.Fields, 0, 96).Text(s.name), buffer.Whole(s.request))
}
