package poll

import (
	"errors"
	"net"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// One source's share of a pass, so that a busy connection starves no other.
const (
	readsPerTurn = 64
	bytesPerTurn = 256 << 10
)

// A polled source is a Pollable in an epoll. Unless noted, epoll.mu guards its fields.
type polled struct {
	epoll          *epoll
	id             int32
	conn           net.Conn      // the outermost layer
	base           Pollable      // the innermost
	registration   *Registration // base's
	receiver       Receiver
	memory         Memory         // if one of the layers is
	written, taken *atomic.Uint32 // its indexes
	encrypted      bool
	watched        bool
	dropped        bool
	paused         atomic.Bool
	poked          bool // guarded by epoll.pokeMu
}

// read reports whether any bytes had arrived.
func (s *polled) read() bool { return s.turn(true) }

// turn is read, for a socket that may have bytes or is known to have none.
func (s *polled) turn(signalled bool) bool {
	if s.dropped {
		return false
	}
	s.registration.drained.Store(!signalled)
	for reads, total := 0, 0; reads < readsPerTurn && total < bytesPerTurn; reads++ {
		space := s.space()
		if err := s.watch(len(space) > 0); err != nil {
			s.end(err)
			return total > 0
		}
		if len(space) == 0 {
			return total > 0
		}
		n, err := s.conn.Read(space)
		if n > 0 {
			s.receiver.Filled(n)
			total += n
		}
		if err != nil {
			if err != ErrWouldBlock && !errors.Is(err, ErrWouldBlock) { //nolint:errorlint // the first is quicker
				s.end(err)
			}
			return total > 0
		}
	}
	s.epoll.poke(s)
	return true
}

func (s *polled) space() []byte {
	space := s.receiver.Space()
	if len(space) == 0 {
		s.paused.Store(true)
		space = s.receiver.Space() // a Resume just before the store did nothing
	}
	return space
}

func (s *polled) watch(on bool) error {
	if on == s.watched {
		return nil
	}
	s.watched = on
	op := unix.EPOLL_CTL_DEL // an empty mask would still report a hang-up
	if on {
		op = unix.EPOLL_CTL_ADD
	}
	return s.base.WithDescriptor(func(fd int) error { return control(s.epoll.inner, op, fd, unix.EPOLLIN, s.id) })
}

func (s *polled) end(err error) {
	s.drop()
	s.receiver.Ended(err)
}

func (s *polled) drop() {
	if s.dropped {
		return
	}
	s.dropped = true
	_ = s.watch(false) // closing the connection has done the same
	s.registration.source.Store(nil)
	delete(s.epoll.sources, s.id)
	if s.epoll.newest == s {
		s.epoll.newest = nil
	}
	if s.epoll.count.Add(-1); s.memory != nil {
		s.epoll.noteMemory(s, false)
	}
}

// closing is called with the descriptor still open. A copy of it, as in a child
// between fork and exec, would otherwise keep it in the epoll for good.
func (s *polled) closing(fd int) {
	s.epoll.whileOpen(func() { _ = control(s.epoll.inner, unix.EPOLL_CTL_DEL, fd, 0, 0) })
	s.epoll.poke(s)
}

func (s *polled) Resume() {
	if s.paused.CompareAndSwap(true, false) {
		s.epoll.poke(s)
	}
}

func (s *polled) Remove() {
	s.epoll.mu.Lock()
	defer s.epoll.mu.Unlock()
	s.drop()
}
