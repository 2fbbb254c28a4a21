package poll_test

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/transport/poll"
)

// A memoryConn is a Pollable whose bytes wait in memory, behind an eventfd.
// It has only the methods that a Poller needs: a goroutine that read it would panic.
type memoryConn struct {
	net.Conn
	poll.Registration

	mu    sync.Mutex
	fd    int // negative once closed
	data  []byte
	ended bool
}

func newMemoryConn(t *testing.T) *memoryConn {
	t.Helper()
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	must(t, err)
	c := &memoryConn{fd: fd}
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func (c *memoryConn) WithDescriptor(f func(fd int) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fd < 0 {
		return net.ErrClosed
	}
	return f(c.fd)
}

// deliver is the other end's write, which may be its last.
func (c *memoryConn) deliver(p []byte, last bool) error {
	return c.WithDescriptor(func(fd int) error {
		c.data, c.ended = append(c.data, p...), last
		_, err := unix.Write(fd, binary.NativeEndian.AppendUint64(nil, 1))
		return err
	})
}

func (c *memoryConn) Read(p []byte) (n int, err error) {
	err = c.WithDescriptor(func(fd int) error {
		n = copy(p, c.data)
		switch c.data = c.data[n:]; {
		case n > 0:
			return nil
		case c.ended:
			return io.EOF
		}
		_, _ = unix.Read(fd, make([]byte, 8))
		return poll.ErrWouldBlock
	})
	return n, err
}

func (c *memoryConn) Close() error {
	c.mu.Lock()
	fd := c.fd
	c.fd = -1
	c.mu.Unlock()
	if fd < 0 {
		return nil
	}
	c.Closing(fd)
	return unix.Close(fd)
}

type wrapped struct{ net.Conn }

func (w wrapped) NetConn() net.Conn { return w.Conn }

func nativePoller(t *testing.T) *poll.Poller {
	t.Helper()
	t.Setenv("CO_PORTABLE", "0")
	p, err := poll.New()
	must(t, err)
	t.Cleanup(func() { must(t, p.Close()) })
	return p
}

func TestAnyPollableIsPolled(t *testing.T) {
	p, c := nativePoller(t), newMemoryConn(t)
	want := conntest.Pattern(1, 1<<20) // more than one turn's
	s, source := add(t, p, wrapped{c}, 10)
	if !c.Polled() {
		t.Fatal("it is not polled")
	}
	must(t, c.deliver(want[:4], false))
	s.await(t, want[:4], nil)
	whileMuted(t, p, func() { must(t, c.deliver(want[4:20], false)) })
	s.await(t, want[:10], nil)

	s.change(func() { s.limit = 2 * len(want) })
	source.Resume()
	s.await(t, want[:20], nil)
	must(t, c.deliver(want[20:], true))
	s.await(t, want, io.EOF)
	if c.Polled() {
		t.Error("it is polled after its end")
	}
}

func TestClosingAPollableEndsItsSource(t *testing.T) {
	p, c := nativePoller(t), newMemoryConn(t)
	s, _ := add(t, p, c, 10)
	must(t, c.deliver([]byte("x"), false))
	s.await(t, []byte("x"), nil)
	must(t, c.Close())
	s.await(t, []byte("x"), net.ErrClosed)
}
