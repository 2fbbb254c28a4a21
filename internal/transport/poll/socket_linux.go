package poll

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
)

// A Socket is a stream socket that Go's poller knows of only while somebody has to block on it.
type Socket struct {
	local, remote   net.Addr
	reading, writes direction

	life sync.RWMutex // held for reading while fd is in use
	fd   int          // negative once closed

	source  atomic.Pointer[polled]
	drained atomic.Bool // the poller's last read came back short, so the next would find nothing

	mu      sync.Mutex
	parking *os.File // a duplicate of fd in Go's poller
	parked  int
}

type direction struct {
	sync.Mutex
	deadline atomic.Pointer[time.Time]
}

func (d *direction) until() time.Time {
	if t := d.deadline.Load(); t != nil {
		return *t
	}
	return time.Time{}
}

func (d *direction) expired() bool {
	t := d.until()
	return !t.IsZero() && time.Until(t) <= 0
}

// Adopt takes a TCP or unix connection out of Go's poller. It returns any other as it is.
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
	s := &Socket{fd: fd, local: c.LocalAddr(), remote: c.RemoteAddr()}
	_ = c.Close()
	return s
}

func (s *Socket) withDescriptor(f func(fd int) error) error {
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
	if s.source.Load() != nil {
		return s.readPolled(p)
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.reading.expired() {
		return 0, s.explain("read", os.ErrDeadlineExceeded)
	}
	n, err := s.transfer(read, p)
	if errors.Is(err, ErrWouldBlock) {
		n, err = s.block(syscall.RawConn.Read, read, p)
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
			n, err = s.block(syscall.RawConn.Write, write, p[sent:])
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

// block sleeps in Go's poller until call gets somewhere.
func (s *Socket) block(
	await func(syscall.RawConn, func(uintptr) bool) error, call func(int, []byte) (int, error), p []byte,
) (n int, err error) {
	raw, err := s.park()
	if err != nil {
		return 0, err
	}
	defer s.unpark()
	waitErr := await(raw, func(uintptr) bool {
		n, err = s.transfer(call, p)
		return !errors.Is(err, ErrWouldBlock)
	})
	switch {
	case waitErr == nil:
		return n, err
	case errors.Is(waitErr, os.ErrDeadlineExceeded):
		return 0, os.ErrDeadlineExceeded
	default:
		return 0, net.ErrClosed // only Close closes a file that is waited on
	}
}

func (s *Socket) park() (syscall.RawConn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parking == nil {
		err := s.withDescriptor(func(fd int) error {
			dup, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
			if err == nil {
				s.parking = os.NewFile(uintptr(dup), "socket")
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		s.applyDeadlines()
	}
	s.parked++
	return s.parking.SyscallConn()
}

func (s *Socket) unpark() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parked--
	s.leaveGoPoller()
}

// leaveGoPoller keeps a polled socket's packets from waking an idle thread.
func (s *Socket) leaveGoPoller() {
	if s.parking != nil && s.parked == 0 && s.source.Load() != nil {
		_ = s.parking.Close()
		s.parking = nil
	}
}

func (s *Socket) attach(source *polled) bool {
	if !s.source.CompareAndSwap(nil, source) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaveGoPoller()
	return true
}

func (s *Socket) applyDeadlines() {
	if s.parking != nil {
		_ = s.parking.SetReadDeadline(s.reading.until())
		_ = s.parking.SetWriteDeadline(s.writes.until())
	}
}

func (s *Socket) setDeadline(t time.Time, directions ...*direction) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range directions {
		d.deadline.Store(&t)
	}
	s.applyDeadlines()
	return s.explain("set", s.withDescriptor(func(int) error { return nil }))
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
	return s.explain("close", s.withDescriptor(func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) }))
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
	if source := s.source.Load(); source != nil {
		source.closing(fd)
	}
	s.mu.Lock()
	parking := s.parking
	s.parking = nil
	s.mu.Unlock()
	if parking != nil {
		_ = parking.Close()
	}
	return s.explain("close", unix.Close(fd))
}

func (s *Socket) explain(op string, err error) error {
	if err == nil {
		return nil
	}
	return &net.OpError{Op: op, Net: s.local.Network(), Source: s.local, Addr: s.remote, Err: err}
}
