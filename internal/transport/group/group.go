// Package group drives one member of a reliable multicast group: it gives the state
// machines of package rsp a socket, a clock and blocking calls.
package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/rsp"
	"github.com/collage/collage/internal/transport/udp"
)

// chunk is the most that a Read or Write copies while it holds the lock.
const chunk = 256 << 10

// These are matched by the errors that end a stream early.
var (
	ErrEvicted    = rsp.ErrEvicted
	ErrWriterLost = rsp.ErrWriterLost
)

// Stats are a member's counters and gauges.
type Stats struct {
	Members       int    // the others, without this one
	BytesSent     uint64 // without repairs
	BytesReceived uint64
	RepairsSent   uint64 // datagrams
	RepairsAsked  uint64 // gaps, each time that one was reported
	Dropped       uint64 // datagrams that were stray, truncated, foreign or replayed
	Evictions     uint64
	Rate          int64  // bytes sent a second, lately
	Window        int64  // unacknowledged bytes
	Slowest       string // the name of the reader that is furthest behind
}

// A Group is one member. It is safe for concurrent use.
type Group struct {
	cfg      Config
	address  connection.Description
	turn     chan struct{} // held for the whole of a Write
	kick     chan struct{} // wakes the pump
	timer    *time.Timer   // so does this
	closing  chan struct{} // closed when calls begin to fail
	stopped  chan struct{} // closed when the socket is
	deadline deadline      // of writes
	running  sync.WaitGroup
	close    func() error

	stopFollowing context.CancelFunc

	mu      sync.Mutex // guards the member, its streams and all below
	member  *rsp.Member
	socket  *udp.Socket // is not replaced once there is a cause
	cause   error       // why closing is closed
	sendErr error       // the first
	sending bool        // one goroutine sends at a time, so that datagrams stay in order
	timerAt time.Duration
	waiters []*waiter
	streams map[*rsp.Stream]*Stream // those that may get more bytes
	backlog []*Stream               // not yet accepted
}

// Accept returns another member's stream, a *Stream. Every member has one, even if it
// never writes, and a new one follows an eviction.
func (g *Group) Accept(ctx context.Context) (connection.Connection, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := cmp.Or(g.wait(ctx, g.closing, nil, func() bool { return len(g.backlog) > 0 }), g.cause); err != nil {
		return nil, g.named("accept", err)
	}
	s := g.backlog[0]
	g.backlog = slices.Delete(g.backlog, 0, 1)
	return s, nil
}

// Description is the group's address, with the port that was bound.
func (g *Group) Description() connection.Description { return g.address }

// Stats returns the counters.
func (g *Group) Stats() Stats {
	g.mu.Lock()
	defer g.mu.Unlock()
	return Stats(g.member.Stats(poll.Now()))
}

// Sent counts the written bytes that have left, or had no reader.
func (g *Group) Sent() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.member.Sent()
}

// AwaitSent returns when Sent has reached n, or the group is closed.
func (g *Group) AwaitSent(n int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = g.wait(context.Background(), g.closing, nil, func() bool { return g.member.Sent() >= n })
}

// Barred reports whether the member with that tag has to pass a test before it reads again.
func (g *Group) Barred(tag uuid.UUID) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.member.Barred(tag)
}

// Close flushes, for a little longer than it takes to evict a reader, and says goodbye.
// Accepted streams keep the bytes that have arrived.
func (g *Group) Close() error { return g.close() }

func (g *Group) leave() error {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(g.cfg.Linger, g.cfg.Patience*5/4+time.Second))
	defer cancel()
	g.mu.Lock()
	g.fail(net.ErrClosed)
	err := g.flush(ctx, nil)
	if err != nil {
		s := g.member.Stats(poll.Now())
		err = fmt.Errorf("leaving %v with %d bytes that %q has not acknowledged: %w", g.Description(), s.Window, s.Slowest, err)
	}
	g.member.Leave(poll.Now())
	g.work(callerBatches)
	ctx, cancel = context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = g.wait(ctx, nil, nil, func() bool { return g.member.Left() && !g.sending })
	g.backlog = nil
	clear(g.streams)
	g.mu.Unlock()

	close(g.stopped)
	g.stopFollowing()
	err = errors.Join(err, g.socket.Close())
	g.running.Wait()
	g.timer.Stop()
	g.deadline.set(time.Time{})
	return err
}

// fail makes calls return err from now on. The lock is held.
func (g *Group) fail(err error) {
	if g.cause == nil {
		g.cause = err
		close(g.closing)
	}
}

// named adds the group's address to an error, and keeps its Timeout method.
func (g *Group) named(op string, err error) error {
	if err == nil {
		return nil
	}
	return &net.OpError{Op: op, Addr: address(g.Description().String()), Err: err}
}

func (g *Group) logger() *slog.Logger { return cmp.Or(g.cfg.Connection.Logger, slog.Default()) }
