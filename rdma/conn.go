package rdma

import (
	"cmp"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/verbs"
	"github.com/collage/collage/internal/wait"
)

// maxPiece is the most that is copied before the other end hears of it, so that copying
// and sending overlap.
const maxPiece = 1 << 20

// conn is a byte stream over a channel.
type conn struct {
	spinTime time.Duration
	poll.Pushback
	desc          connection.Description
	local, remote addr
	endpoint      *verbs.Endpoint
	tasks         sync.WaitGroup
	ended         chan struct{} // closed when err is set
	closed        atomic.Bool   // set under mu

	mu             sync.Mutex // guards the rest
	channel        *channel
	reader, writer side
	armed          bool  // the next completion wakes the pump
	polled         bool  // a caller has polled since the pump last looked
	err            error // why the channel is no longer used; io.EOF if the peer closed
}

// A side is the reading or the writing half.
type side struct {
	turn  sync.Mutex // held through a call, and so while its ring is copied; taken before conn.mu
	wake  chan struct{}
	timer *time.Timer // guarded by turn

	deadline time.Time
	asleep   bool
}

func (s *side) rouse() {
	if s.asleep {
		s.asleep = false
		wait.Signal(s.wake)
	}
}

func (s *side) late() bool { return !s.deadline.IsZero() && time.Until(s.deadline) <= 0 }

// newConn takes over an established endpoint and its channel.
func newConn(e *verbs.Endpoint, l *channel, d connection.Description, spin time.Duration) *conn {
	c := &conn{desc: d, spinTime: cmp.Or(spin, defaultSpin), local: addr{e.Local()}, remote: addr{e.Remote()}, endpoint: e, channel: l, ended: make(chan struct{})}
	c.reader.wake, c.writer.wake = make(chan struct{}, 1), make(chan struct{}, 1)
	c.tasks.Go(c.pump)
	c.tasks.Go(c.watch)
	return c
}

func (c *conn) Description() connection.Description { return c.desc }
func (c *conn) LocalAddr() net.Addr                 { return c.local }
func (c *conn) RemoteAddr() net.Addr                { return c.remote }

func (c *conn) SetDeadline(t time.Time) error {
	if err := c.SetReadDeadline(t); err != nil {
		return err
	}
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error  { return c.setDeadline(&c.reader, t) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(&c.writer, t) }

func (c *conn) setDeadline(s *side, t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Load() {
		return c.opError("set", net.ErrClosed)
	}
	s.deadline = t
	s.rouse()
	return nil
}

func (c *conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: "rdma", Source: c.local, Addr: c.remote, Err: err}
}

// Read gives all that arrived before it reports the end of the connection.
func (c *conn) Read(p []byte) (int, error) {
	if !c.closed.Load() {
		if n := c.Take(p); n > 0 {
			return n, nil
		}
	}
	c.reader.turn.Lock()
	defer c.reader.turn.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.channel
	for w := (blockedCall{side: &c.reader}); ; c.pause(&w) {
		switch {
		case c.closed.Load():
			return 0, c.opError("read", net.ErrClosed)
		case len(p) == 0:
			return 0, nil
		case c.reader.late():
			return 0, c.opError("read", os.ErrDeadlineExceeded)
		case l.unread() > 0:
			return c.consume(p), nil
		case c.err == io.EOF: //nolint:errorlint // never wrapped
			return 0, io.EOF
		case c.err != nil:
			return 0, c.opError("read", c.err)
		}
	}
}

func (c *conn) piece() int { return min(maxPiece, int(c.channel.ring/4)) }

// consume moves what has arrived to p. It lets go of mu while it copies.
func (c *conn) consume(p []byte) int {
	l := c.channel
	p = p[:min(len(p), l.unread())]
	for rest := p; len(rest) > 0; {
		from := l.in.Bytes[l.consumed%l.ring : l.ring]
		c.mu.Unlock()
		n := copy(rest[:min(len(rest), c.piece())], from)
		c.mu.Lock()
		rest = rest[n:]
		if l.consumed += uint64(n); l.pending() {
			c.step()
		}
	}
	return len(p)
}

// Write counts the bytes that will reach the peer, also when it times out.
func (c *conn) Write(p []byte) (int, error) {
	c.writer.turn.Lock()
	defer c.writer.turn.Unlock()
	return c.write(p, true)
}

// TryWrite sends as much of p as it can without blocking. It ignores the deadline.
func (c *conn) TryWrite(p []byte) (int, error) {
	if !c.writer.turn.TryLock() {
		return 0, nil
	}
	defer c.writer.turn.Unlock()
	return c.write(p, false)
}

func (c *conn) write(p []byte, block bool) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for w := (blockedCall{side: &c.writer}); ; {
		switch {
		case c.closed.Load():
			return n, c.opError("write", net.ErrClosed)
		case c.err == io.EOF: //nolint:errorlint // never wrapped
			return n, c.opError("write", syscall.EPIPE)
		case c.err != nil:
			return n, c.opError("write", c.err)
		case block && c.writer.late():
			return n, c.opError("write", os.ErrDeadlineExceeded)
		case len(p) == 0:
			return 0, nil
		case c.channel.room() > 0:
			if n += c.produce(p[n:]); n == len(p) {
				return n, nil
			}
			w = blockedCall{side: &c.writer}
		case block:
			c.pause(&w)
		default:
			if c.step(); c.channel.room() == 0 && c.err == nil {
				return n, nil
			}
		}
	}
}

// produce sends one piece of p. It lets go of mu while it copies.
func (c *conn) produce(p []byte) int {
	l := c.channel
	to := l.out.Bytes[l.written%l.ring : l.ring]
	p = p[:min(len(p), l.room(), c.piece())]
	c.mu.Unlock()
	n := copy(to, p)
	c.mu.Lock()
	l.written += uint64(n)
	c.step()
	return n
}
