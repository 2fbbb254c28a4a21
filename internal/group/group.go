// Package group drives one member of a reliable multicast group: it gives the state
// machines of package rsp a socket, a clock and blocking calls.
package group

import (
	"cmp"
	"context"
	crand "crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/poll"
	"github.com/collage/collage/internal/rsp"
	"github.com/collage/collage/internal/secure"
	"github.com/collage/collage/internal/udp"
)

// chunk is the most that a Read or Write copies while it holds the lock.
const chunk = 256 << 10

// These are matched by the errors that end a stream early.
var (
	ErrEvicted    = rsp.ErrEvicted
	ErrWriterLost = rsp.ErrWriterLost
)

// Config describes a member.
type Config struct {
	Connection connection.Config
	// Tag is who this member is, as announced to the others. It is random if zero.
	Tag uuid.UUID
	// Name is for the others' errors and stats. The default is the host's name and the process id.
	Name string
	// Patience is how long a reader may be silent, or make no progress while data is
	// outstanding, before it is evicted. The default is 5 s. While no data waits for it,
	// a member may be silent for 100 ms for each of the others, up to 4 s.
	Patience time.Duration
	// Linger bounds the flush in Close. The default is a little more than it takes to evict a reader.
	Linger time.Duration
	// Evicted hears of each such reader. It is called without locks, and must not block.
	Evicted func(tag uuid.UUID, name string)
}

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
	socket   *udp.Socket
	turn     chan struct{} // held for the whole of a Write
	kick     chan struct{} // wakes the pump
	timer    *time.Timer   // so does this
	closing  chan struct{} // closed when calls begin to fail
	stopped  chan struct{} // closed when the socket is
	deadline deadline      // of writes
	running  sync.WaitGroup
	close    func() error

	mu      sync.Mutex // guards the member, its streams and all below
	member  *rsp.Member
	cause   error // why closing is closed
	sendErr error // the first
	sending bool  // one goroutine sends at a time, so that datagrams stay in order
	timerAt time.Duration
	waiters []*waiter
	streams map[*rsp.Stream]*Stream // those that may get more bytes
	backlog []*Stream               // not yet accepted
}

// Join returns once the members of the group at d know this one. ctx bounds the joining only.
func Join(ctx context.Context, d connection.Description, cfg Config) (*Group, error) {
	g, err := open(d, cfg)
	if err == nil {
		g.mu.Lock()
		err = g.wait(ctx, g.closing, nil, func() bool { return g.member.Joined() || g.sendErr != nil })
		err = cmp.Or(err, g.sendErr)
		g.mu.Unlock()
		if err == nil {
			return g, nil
		}
		_ = g.Close()
	}
	return nil, fmt.Errorf("joining %v: %w", d, err)
}

// secretKey applies the rules of security. The key is nil for plaintext.
func secretKey(d connection.Description, c connection.Config) ([]byte, error) {
	switch err := secure.Check(c.Secret, c.TLS); {
	case c.TLS != nil && c.Secret == "":
		return nil, errors.New("TLS cannot protect a multicast group: use a Secret")
	case err != nil:
		return nil, err
	case c.Secret != "":
		return secure.Derive(c.Secret, "rsp", 32)
	case c.Insecure:
		return nil, nil
	}
	local, err := udp.OnLoopback(d)
	if err == nil && !local {
		err = fmt.Errorf("the group is not on the loopback interface: %w", secure.ErrExposed)
	}
	return nil, err
}

func open(d connection.Description, cfg Config) (*Group, error) {
	key, err := secretKey(d, cfg.Connection)
	if err != nil {
		return nil, err
	}
	if cfg.Tag == uuid.Nil {
		cfg.Tag = uuid.New()
	}
	if cfg.Name == "" {
		host, _ := os.Hostname()
		cfg.Name = fmt.Sprintf("%s/%d", host, os.Getpid())
	}
	cfg.Patience = cmp.Or(cfg.Patience, 5*time.Second)
	socket, err := udp.Open(d)
	if err != nil {
		return nil, err
	}
	var seed [32]byte
	crand.Read(seed[:])
	random := rand.New(rand.NewChaCha8(seed))
	member, err := rsp.New(poll.Now(), rsp.Config{
		Rand: random, Group: groupName(socket.Description()), Key: key, Tag: cfg.Tag, Name: cfg.Name,
		Datagram: min(socket.MaxDatagram(), rsp.MaxDatagram), Buffer: socket.Buffer(),
		Bandwidth: d.Bandwidth, Patience: cfg.Patience,
		// Even two members that drew the same id, and so the same key, then share no nonce.
		FirstNumber: random.Uint64(),
	})
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	g := &Group{
		cfg: cfg, socket: socket, member: member, streams: map[*rsp.Stream]*Stream{},
		turn: make(chan struct{}, 1), kick: make(chan struct{}, 1), timer: time.NewTimer(0),
		closing: make(chan struct{}), stopped: make(chan struct{}),
	}
	g.close = sync.OnceValue(g.leave)
	g.running.Go(g.receive)
	g.running.Go(g.pump)
	return g, nil
}

// groupName is the same for all members, however each spelt the address.
func groupName(d connection.Description) string {
	if ip, err := netip.ParseAddr(d.Host); err == nil {
		d.Host = ip.Unmap().WithZone("").String()
	}
	return net.JoinHostPort(d.Host, fmt.Sprint(d.Port))
}

// Write sends the parts to all other members, without another Write's bytes between them.
// A later member starts at the first byte of some Write.
func (g *Group) Write(parts ...[]byte) (n int, err error) {
	defer func() { err = g.named("write", err) }()
	select {
	case g.turn <- struct{}{}:
	default:
		select {
		case g.turn <- struct{}{}:
		case <-g.closing:
			return 0, g.cause
		case <-g.deadline.passed():
			return 0, os.ErrDeadlineExceeded
		}
	}
	defer func() { <-g.turn }()

	g.mu.Lock()
	defer g.mu.Unlock()
	n, err = g.write(parts)
	// A Write that Close cut short stays open, so that the readers hear of it.
	if err == nil || g.cause == nil {
		g.member.EndWrite(poll.Now())
	}
	g.work(callerBatches)
	return n, err
}

func (g *Group) write(parts [][]byte) (n int, err error) {
	if err := g.writable(); err != nil {
		return 0, err
	}
	unsent := 0
	for _, p := range parts {
		for len(p) > 0 {
			if unsent >= chunk || g.member.Room() == 0 {
				g.work(callerBatches)
				unsent = 0
				if err := g.awaitRoom(); err != nil {
					return n, err
				}
			}
			k := g.member.Write(poll.Now(), p[:min(len(p), chunk)])
			p, n, unsent = p[k:], n+k, unsent+k
		}
	}
	return n, nil
}

func (g *Group) awaitRoom() error {
	if err := g.writable(); err != nil {
		return err
	}
	return g.wait(context.Background(), g.closing, &g.deadline, func() bool { return g.member.Room() > 0 })
}

func (g *Group) writable() error {
	if g.cause == nil && g.deadline.expired() {
		return os.ErrDeadlineExceeded
	}
	return g.cause
}

// SetWriteDeadline bounds Write, also one that is blocked. The bytes that it took are still sent.
func (g *Group) SetWriteDeadline(t time.Time) error {
	g.deadline.set(t)
	return nil
}

// Flush waits until each reader has acknowledged all that was written, or has left or been evicted.
func (g *Group) Flush(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cause != nil {
		return g.named("flush", g.cause)
	}
	return g.named("flush", g.flush(ctx, g.closing))
}

func (g *Group) flush(ctx context.Context, stop chan struct{}) error {
	mark := g.member.Flush(poll.Now())
	g.work(callerBatches)
	return g.wait(ctx, stop, nil, func() bool { return g.member.Flushed(mark) })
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
func (g *Group) Description() connection.Description { return g.socket.Description() }

// Stats returns the counters.
func (g *Group) Stats() Stats {
	g.mu.Lock()
	defer g.mu.Unlock()
	return Stats(g.member.Stats(poll.Now()))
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
