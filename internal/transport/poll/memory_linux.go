package poll

import (
	"net"
	"slices"
	"sync/atomic"
)

// A Memory is a Wrapper whose bytes arrive in shared memory, where a waiter sees them without a system call.
// The socket beneath it only wakes the pump, and shows the peer's end.
type Memory interface {
	// Indexes returns two words that differ while Read has bytes to give. They may be read at any time.
	Indexes() (written, read *atomic.Uint32)
	// Mute tells the peer whether it can spare the wake-ups.
	Mute(muted bool)
}

// SocketUnder returns the Socket beneath c's Wrappers and TLS, if there is one.
func SocketUnder(c net.Conn) *Socket {
	base, _, _ := pollableUnder(c)
	socket, _ := base.(*Socket)
	return socket
}

// memories lists the sources that have a Memory. The list is replaced, and never changed.
func (e *epoll) memories() []*polled {
	if list := e.inMemory.Load(); list != nil {
		return *list
	}
	return nil
}

// noteMemory is called with e.mu held.
func (e *epoll) noteMemory(s *polled, present bool) {
	list := slices.DeleteFunc(slices.Clone(e.memories()), func(other *polled) bool { return other == s })
	if present {
		list = append(list, s)
	}
	e.inMemory.Store(&list)
	s.memory.Mute(false)
}

// onlyMemory reports whether no source's bytes come through its socket.
func (e *epoll) onlyMemory() bool { return int(e.count.Load()) == len(e.memories()) }

// readMemory is called with e.mu held, and reports whether anything had arrived.
func (e *epoll) readMemory() (arrived bool) {
	for _, s := range e.memories() {
		if s.pending() && s.turn(false) {
			arrived = true
		}
	}
	return arrived
}

func (s *polled) pending() bool { return s.written.Load() != s.taken.Load() && !s.paused.Load() }

func (e *epoll) anyPending() bool {
	for _, s := range e.memories() {
		if s.pending() {
			return true
		}
	}
	return false
}

// look watches the memories for about a microsecond, and reports whether one has bytes, or ready a signal.
func (e *epoll) look(ready chan struct{}) bool {
	const looks = 1000
	for left, n := looks, len(e.memories()); left > 0 && n > 0; left -= n {
		if e.anyPending() {
			return true
		}
	}
	return len(ready) > 0
}
