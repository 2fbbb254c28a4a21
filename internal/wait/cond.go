package wait

import (
	"context"
	"sync"
)

// A Sleeper takes a signal from a channel of capacity one, and may do useful work meanwhile.
type Sleeper interface {
	Sleep(ctx context.Context, ready chan struct{}) error
}

// A Cond is a condition variable whose waits end with a context. The zero value is ready.
// Its owner's lock guards it, so every method is called with that lock held.
type Cond struct {
	first *waiter // of a ring
	spare *waiter // so that a lone goroutine's waits allocate nothing
}

type waiter struct {
	ready      chan struct{}
	prev, next *waiter
	woken      bool
}

// Wait unlocks mu until it is woken or ctx ends, and returns nil if it was woken. The sleeper may be nil.
func (c *Cond) Wait(ctx context.Context, mu sync.Locker, sleeper Sleeper) (err error) {
	w := c.add()
	mu.Unlock()
	if sleeper != nil {
		err = sleeper.Sleep(ctx, w.ready)
	} else {
		err = For(ctx, w.ready)
	}
	mu.Lock()
	if w.woken {
		err = nil
	} else {
		c.remove(w)
	}
	Show(w.ready, false)
	c.spare = w
	return err
}

// Signal wakes the goroutine that has waited longest, and reports whether there was one.
func (c *Cond) Signal() bool {
	w := c.first
	if w == nil {
		return false
	}
	c.remove(w)
	w.woken = true
	Signal(w.ready)
	return true
}

// Broadcast wakes all that wait.
func (c *Cond) Broadcast() {
	for c.Signal() {
	}
}

func (c *Cond) add() *waiter {
	w := c.spare
	if c.spare = nil; w == nil {
		w = &waiter{ready: make(chan struct{}, 1)}
	}
	if w.woken = false; c.first == nil {
		c.first, w.prev = w, w
	}
	w.prev, w.next = c.first.prev, c.first
	w.prev.next, w.next.prev = w, w
	return w
}

func (c *Cond) remove(w *waiter) {
	w.prev.next, w.next.prev = w.next, w.prev
	if w.next == w {
		c.first = nil
	} else if c.first == w {
		c.first = w.next
	}
	w.prev, w.next = nil, nil
}

// A Mutex is held for long work, such as a copy of a value, while its owner's lock stays free.
// It passes to waiters in the order that they came. Its methods are called with the owner's lock held.
type Mutex struct {
	held    bool
	waiters Cond
}

// Lock unlocks mu while it waits.
func (m *Mutex) Lock(ctx context.Context, mu sync.Locker) error {
	if m.TryLock() {
		return nil
	}
	return m.waiters.Wait(ctx, mu, nil)
}

// TryLock is Lock without the wait.
func (m *Mutex) TryLock() bool {
	free := !m.held
	m.held = true
	return free
}

// Unlock hands m to the next waiter, if there is one.
func (m *Mutex) Unlock() { m.held = m.waiters.Signal() }
