package group

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"time"

	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/rsp"
	"github.com/collage/collage/internal/transport/udp"
	"github.com/collage/collage/internal/wait"
)

// Whoever causes work does it, which saves waking a thread, but only so much of it. The
// rest is the pump's: the receiver must get back to its socket, and a caller to its program.
const (
	receiverBatches = 2
	callerBatches   = 8
	pumpBatches     = 64
)

const timerSlack = 10 * time.Millisecond

// maxBacklog is how many streams may wait for Accept. At least half of so many have ended.
const maxBacklog = 2 * rsp.MaxMembers

func (g *Group) receive(socket *udp.Socket) {
	locked, now := false, poll.Now()
	each := func(datagram []byte) {
		if !locked {
			g.mu.Lock()
			locked, now = true, poll.Now()
		}
		g.member.Receive(now, datagram)
	}
	for {
		err := socket.Receive(each)
		if !locked {
			g.mu.Lock()
		}
		if err != nil {
			if socket == g.socket {
				g.fail(err)
			}
			g.mu.Unlock()
			return
		}
		g.work(receiverBatches)
		locked = false
		g.mu.Unlock()
	}
}

func (g *Group) pump() {
	for {
		fired := false
		select {
		case <-g.kick:
		case <-g.timer.C:
			fired = true
		case <-g.stopped:
			return
		}
		g.mu.Lock()
		if fired {
			g.timerAt = rsp.Never
		}
		g.work(pumpBatches)
		g.mu.Unlock()
	}
}

// work follows each call into the member: it sends what is due, up to so many batches,
// and wakes who can go on. The lock is held, and released meanwhile.
func (g *Group) work(batches int) {
	g.deliver()
	if g.sending {
		return // the sender polls again before it stops
	}
	g.sending = true
	for ; batches > 0; batches-- {
		batch, size := g.member.Poll(poll.Now())
		if batch == nil {
			break
		}
		socket := g.socket
		g.mu.Unlock()
		err := socket.Send(batch, size)
		g.mu.Lock()
		// To the protocol this is loss, and the readers will say so.
		if err != nil && g.sendErr == nil && !errors.Is(err, net.ErrClosed) {
			if g.sendErr = err; g.member.Joined() {
				g.mu.Unlock()
				g.logger().Warn("cannot send to the multicast group", "group", g.Description().String(), "error", err)
				g.mu.Lock()
			}
		}
	}
	g.sending = false
	switch at, now := g.member.Deadline(), poll.Now(); {
	case at <= now:
		wait.Signal(g.kick)
	case at < g.timerAt || at-g.timerAt > timerSlack && at != rsp.Never:
		// A deadline that moves back a little keeps the timer: one early wake is cheaper than many resets.
		g.timerAt = at
		g.timer.Reset(at - now)
	}
	g.deliver()
}

func (g *Group) deliver() {
	for e, ok := g.member.Event(); ok; e, ok = g.member.Event() {
		switch e.Kind {
		case rsp.Opened:
			g.offer(e.Stream)
		case rsp.Readable:
			if s := g.streams[e.Stream]; s != nil {
				wait.Signal(s.ready)
			}
		case rsp.Evicted:
			if g.cfg.Evicted != nil {
				g.mu.Unlock()
				g.cfg.Evicted(e.Tag, e.Name)
				g.mu.Lock()
			}
		case rsp.Barred:
			g.mu.Unlock()
			if g.cfg.Barred != nil {
				g.cfg.Barred(e.Tag, e.Name, e.Cause)
			} else {
				g.logger().Warn("a reader is left out of the multicast group until it passes a test",
					"reader", e.Name, "group", g.address.String(), "cause", e.Cause)
			}
			g.mu.Lock()
		}
	}
	g.waiters = slices.DeleteFunc(g.waiters, func(w *waiter) bool {
		done := w.done()
		if done {
			close(w.woken)
		}
		return done
	})
}

// offer queues a new stream for Accept.
func (g *Group) offer(in *rsp.Stream) {
	for old, s := range g.streams {
		if old.Ended() {
			wait.Signal(s.ready)
			delete(g.streams, old)
		}
	}
	if len(g.backlog) >= maxBacklog {
		if i := slices.IndexFunc(g.backlog, func(s *Stream) bool { return s.in.Ended() }); i >= 0 {
			g.backlog[i].in.Close(poll.Now())
			g.backlog = slices.Delete(g.backlog, i, i+1)
		}
	}
	s := &Stream{g: g, in: in, ready: make(chan struct{}, 1)}
	g.streams[in] = s
	g.backlog = append(g.backlog, s)
}

// A waiter is a blocked call.
type waiter struct {
	done  func() bool // runs under the lock
	woken chan struct{}
}

// wait blocks until done. The lock is held, and released meanwhile. stop is g.closing or
// nil, and limit may be nil.
func (g *Group) wait(ctx context.Context, stop chan struct{}, limit *deadline, done func() bool) error {
	for !done() {
		w := &waiter{done, make(chan struct{})}
		g.waiters = append(g.waiters, w)
		g.mu.Unlock()
		var err error
		select {
		case <-w.woken:
		case <-stop:
			err = g.cause
		case <-ctx.Done():
			err = ctx.Err()
		case <-limit.passed():
			err = os.ErrDeadlineExceeded
		}
		g.mu.Lock()
		if err != nil {
			g.waiters = slices.DeleteFunc(g.waiters, func(v *waiter) bool { return v == w })
			return err
		}
	}
	return nil
}
