package poll

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Socket is a stream socket that leaves Go's poller when a Poller first reads it.
// Once made, it needs no further descriptor.
type Socket struct {
	Registration
	local, remote   net.Addr
	reading, writes direction

	life sync.RWMutex // held for reading while fd is in use
	fd   int          // negative once closed

	originalRaw syscall.RawConn // fails once original is closed

	mu       sync.Mutex // guards the rest
	original net.Conn   // the same socket in Go's poller, to block on
	waker    *waker     // takes the place of original
	watched  uint32     // the events that the waker waits for
}

// Adopt makes a TCP or unix connection Pollable. It returns any other as it is, and also
// one for which there is no second descriptor.
func Adopt(c net.Conn) net.Conn {
	sc, ok := c.(syscall.Conn)
	if !ok || Portable() {
		return c
	}
	raw, err := sc.SyscallConn()
	if err != nil {
		return c
	}
	fd := -1
	if raw.Control(func(f uintptr) { fd, err = unix.FcntlInt(f, unix.F_DUPFD_CLOEXEC, 0) }) != nil || err != nil {
		return c
	}
	_ = c.SetDeadline(time.Time{})
	return &Socket{
		fd: fd, local: c.LocalAddr(), remote: c.RemoteAddr(), original: c, originalRaw: raw,
		reading: direction{call: read, await: syscall.RawConn.Read, event: unix.EPOLLIN, woken: make(chan struct{}, 1)},
		writes:  direction{call: write, await: syscall.RawConn.Write, event: unix.EPOLLOUT, woken: make(chan struct{}, 1)},
	}
}

// WithDescriptor implements Pollable.
func (s *Socket) WithDescriptor(f func(fd int) error) error {
	s.life.RLock()
	defer s.life.RUnlock()
	if s.fd < 0 {
		return net.ErrClosed
	}
	return f(s.fd)
}

func (s *Socket) transfer(call func(int, []byte) (int, error), p []byte) (int, error) {
	s.life.RLock()
	defer s.life.RUnlock()
	if s.fd < 0 {
		return 0, net.ErrClosed
	}
	for {
		switch n, err := call(s.fd, p); {
		case err == nil:
			return n, nil
		case errors.Is(err, unix.EAGAIN):
			return 0, ErrWouldBlock
		case !errors.Is(err, unix.EINTR):
			return 0, err
		}
	}
}

// Read blocks like any connection's, unless a Poller reads the socket.
func (s *Socket) Read(p []byte) (int, error) {
	if s.Polled() {
		return s.readPolled(p)
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.reading.expired() {
		return 0, s.explain("read", os.ErrDeadlineExceeded)
	}
	n, err := s.transfer(read, p)
	if errors.Is(err, ErrWouldBlock) {
		n, err = s.block(&s.reading, p)
	}
	return s.readResult(p, n, err)
}

func (s *Socket) readPolled(p []byte) (int, error) {
	if s.drained.Load() {
		return 0, ErrWouldBlock
	}
	n, err := s.transfer(read, p)
	if errors.Is(err, ErrWouldBlock) {
		return 0, ErrWouldBlock
	}
	s.drained.Store(n > 0 && n < len(p))
	return s.readResult(p, n, err)
}

func (s *Socket) readResult(p []byte, n int, err error) (int, error) {
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, s.explain("read", err)
}

func (s *Socket) Write(p []byte) (int, error) {
	s.writes.Lock()
	defer s.writes.Unlock()
	for sent := 0; ; {
		if s.writes.expired() {
			return sent, s.explain("write", os.ErrDeadlineExceeded)
		}
		n, err := s.transfer(write, p[sent:])
		if errors.Is(err, ErrWouldBlock) {
			n, err = s.block(&s.writes, p[sent:])
		}
		if sent += n; err != nil || sent == len(p) {
			return sent, s.explain("write", err)
		}
	}
}

// TryWrite writes what fits into the socket's buffer.
func (s *Socket) TryWrite(p []byte) (int, error) {
	if !s.writes.TryLock() {
		return 0, nil
	}
	defer s.writes.Unlock()
	n, err := s.transfer(write, p)
	if err == nil || errors.Is(err, ErrWouldBlock) {
		return n, nil
	}
	return n, s.explain("write", err)
}

// SetDeadline implements net.Conn.
func (s *Socket) SetDeadline(t time.Time) error { return s.setDeadline(t, &s.reading, &s.writes) }

// SetReadDeadline implements net.Conn.
func (s *Socket) SetReadDeadline(t time.Time) error { return s.setDeadline(t, &s.reading) }

// SetWriteDeadline implements net.Conn.
func (s *Socket) SetWriteDeadline(t time.Time) error { return s.setDeadline(t, &s.writes) }

// LocalAddr implements net.Conn.
func (s *Socket) LocalAddr() net.Addr { return s.local }

// RemoteAddr implements net.Conn.
func (s *Socket) RemoteAddr() net.Addr { return s.remote }

// CloseWrite sends the end of the stream, and leaves the other direction open.
func (s *Socket) CloseWrite() error {
	return s.explain("close", s.WithDescriptor(func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) }))
}

// Close is safe to repeat.
func (s *Socket) Close() error {
	s.life.Lock()
	fd := s.fd
	s.fd = -1
	s.life.Unlock()
	if fd < 0 {
		return nil
	}
	s.Closing(fd)
	s.stopBlocking(fd)
	return s.explain("close", unix.Close(fd))
}

func (s *Socket) explain(op string, err error) error {
	if err == nil {
		return nil
	}
	return &net.OpError{Op: op, Net: s.local.Network(), Source: s.local, Addr: s.remote, Err: err}
}
