package poll

import "sync/atomic"

// A Pollable is a connection that a Poller reads without a goroutine, be it under Wrappers and TLS.
// It embeds a Registration. While that is Polled, its Read returns ErrWouldBlock in place of waiting.
type Pollable interface {
	// WithDescriptor calls f with a descriptor that is readable while Read has bytes or an error
	// to give, and keeps it open meanwhile. Once the connection is closed it returns net.ErrClosed.
	// A waiter may call Read at any time, and need not have seen the descriptor readable.
	WithDescriptor(f func(fd int) error) error

	registration() *Registration
}

// A Registration ties a Pollable to the Poller that reads it. The zero value has none.
type Registration struct {
	source atomic.Pointer[polled]
	// drained spares a Socket a call: its last read came back short, so the next would find
	// nothing. The poller resets it at the start of each turn.
	drained atomic.Bool
}

func (r *Registration) registration() *Registration { return r }

// Polled reports whether a Poller reads the connection.
func (r *Registration) Polled() bool { return r.source.Load() != nil }

// Closing is for Close to call once Read fails, and before it closes the descriptor.
func (r *Registration) Closing(fd int) {
	if source := r.source.Load(); source != nil {
		source.closing(fd)
	}
}

func (r *Registration) pokePoller() {
	if source := r.source.Load(); source != nil {
		source.epoll.poke(source)
	}
}
