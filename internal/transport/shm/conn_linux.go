package shm

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/collage/collage/internal/transport/poll"
)

// A Conn is a net.Conn and a poll.Memory.
type Conn struct {
	memory []byte
	data   net.Conn      // wakes the reader at the other end; a poll.Socket unless the path is portable
	room   *net.UnixConn // wakes the writer there
	files  *net.UnixConn // nil unless both ends have asked for it
	polled func() bool
	closed atomic.Bool
	muted  atomic.Bool

	readDeadline, writeDeadline atomic.Int64 // on poll.Now's clock; zero for none

	reading sync.Mutex
	in      ring
	ended   bool
	wakes   [64]byte

	writing sync.Mutex
	out     ring
}

// NetConn lets a poller find the socket.
func (c *Conn) NetConn() net.Conn { return c.data }

// Indexes implements poll.Memory.
func (c *Conn) Indexes() (written, read *atomic.Uint32) { return &c.in.head.Uint32, &c.in.own }

// Mute implements poll.Memory.
func (c *Conn) Mute(muted bool) {
	if c.muted.Store(muted); muted {
		c.in.readerSleeps.Store(0)
	} else {
		c.in.readerSleeps.Store(1)
	}
}

func (c *Conn) Read(p []byte) (int, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	for {
		if err := c.usable(&c.readDeadline); err != nil && (c.closed.Load() || !c.polled()) {
			return 0, c.explain("read", err)
		}
		n, err := c.in.read(p)
		switch {
		case c.closed.Load(): // its memory is no longer the peer's
			continue
		case err != nil:
			return 0, c.explain("read", err)
		case n > 0 || len(p) == 0:
			if c.in.writerSleeps.awoken() {
				wake(c.room)
			}
			return n, nil
		case c.ended:
			return 0, io.EOF
		case !c.muted.Load():
			if c.in.readerSleeps.Store(1); c.in.pending() {
				continue
			}
		}
		switch _, err = c.data.Read(c.wakes[:]); {
		case err == poll.ErrWouldBlock: //nolint:errorlint // it is never wrapped, and this runs for each message
			return 0, err
		case errors.Is(err, os.ErrDeadlineExceeded):
			return 0, c.explain("read", os.ErrDeadlineExceeded)
		case err != nil: // a reset too, which only says that the peer had left a wake-up unread
			c.ended = true
		}
	}
}

func (c *Conn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	for sent, asked := 0, false; ; {
		n, err := 0, c.usable(&c.writeDeadline)
		if err == nil {
			n, err = c.write(p[sent:])
		}
		if sent += n; err != nil || sent == len(p) {
			return sent, c.explain("write", err)
		}
		if asked = n > 0 || !asked; asked { // and look once more before sleeping
			c.out.writerSleeps.Store(1)
			continue
		}
		var wakes [64]byte
		if _, err = c.room.Read(wakes[:]); errors.Is(err, os.ErrDeadlineExceeded) {
			return sent, c.explain("write", os.ErrDeadlineExceeded)
		} else if err != nil && !c.closed.Load() {
			return sent, c.explain("write", syscall.EPIPE)
		}
	}
}

// TryWrite writes what the ring has room for, whatever the deadline.
func (c *Conn) TryWrite(p []byte) (int, error) {
	if !c.writing.TryLock() {
		return 0, nil
	}
	defer c.writing.Unlock()
	n, err := c.write(p)
	return n, c.explain("write", err)
}

func (c *Conn) write(p []byte) (sent int, _ error) {
	for sent < len(p) {
		if c.out.readerClosed.Load() != 0 {
			return sent, syscall.EPIPE
		}
		n, err := c.out.write(p[sent:])
		if c.closed.Load() {
			return sent, net.ErrClosed
		}
		if n == 0 {
			return sent, err
		}
		if sent += n; c.out.readerSleeps.awoken() {
			wake(c.data)
		}
	}
	return sent, nil
}

// wake never blocks. A socket that is full will wake its reader anyway, and a broken one has.
func wake(c net.Conn) {
	if s, ok := c.(*poll.Socket); ok {
		_, _ = s.TryWrite(wakeUp)
	} else {
		_ = control(c.(*net.UnixConn), func(fd int) error { return unix.Send(fd, wakeUp, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) })
	}
}

var wakeUp = []byte{0}

func control(c *net.UnixConn, f func(fd int) error) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = f(int(fd)) }); closed != nil {
		return closed
	}
	return err
}

func (c *Conn) usable(deadline *atomic.Int64) error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	if at := deadline.Load(); at != 0 && int64(poll.Now()) >= at {
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (c *Conn) explain(op string, err error) error {
	if err == nil {
		return nil
	}
	return &net.OpError{Op: op, Net: "shm", Addr: c.RemoteAddr(), Err: err}
}

func store(deadline *atomic.Int64, t time.Time) {
	const century = 100 * 365 * 24 * time.Hour
	if t.IsZero() {
		deadline.Store(0)
	} else {
		deadline.Store(int64(poll.Now()+min(max(time.Until(t), -century), century)) | 1)
	}
}

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error {
	store(&c.readDeadline, t)
	return c.data.SetReadDeadline(t)
}

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	store(&c.writeDeadline, t)
	return c.room.SetReadDeadline(t)
}

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return c.data.LocalAddr() }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr { return c.data.RemoteAddr() }

// Close is safe to repeat. The peer keeps what was written.
func (c *Conn) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	c.in.readerClosed.Store(1)
	if c.files != nil {
		_ = c.files.Close()
	}
	err := errors.Join(c.data.Close(), c.room.Close())
	detach(c.memory)
	return err
}
