package poll

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

// An Unreader is a connection that takes back bytes that were read ahead.
type Unreader interface{ Unread(p []byte) }

// Pushback makes a connection an Unreader. Embed it, and begin Read with Take.
// The zero value is empty.
type Pushback struct {
	held atomic.Bool // spares Take the lock
	mu   sync.Mutex
	data []byte // guarded by mu
}

// Unread puts a copy of p in front of all that is still to be read.
// It does not wake a Read that is already blocked.
func (b *Pushback) Unread(p []byte) {
	if len(p) == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = slices.Concat(p, b.data)
	b.held.Store(true)
}

// Take moves unread bytes to p, and returns their number.
func (b *Pushback) Take(p []byte) int {
	if !b.held.Load() {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	n := copy(p, b.data)
	if b.data = b.data[n:]; len(b.data) == 0 {
		b.data = nil
		b.held.Store(false)
	}
	return n
}

// Poke has the poller that reads c's socket, if any, read again. A wrapper calls it when
// its Read has something new to say, such as that it is closed, and the socket has not.
func Poke(c net.Conn) {
	for {
		switch layer := c.(type) {
		case interface{ pokePoller() }:
			layer.pokePoller()
			return
		case Wrapper:
			c = layer.NetConn()
		default:
			return
		}
	}
}
