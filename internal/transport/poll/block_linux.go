package poll

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/collage/collage/internal/wait"
)

// A direction is a Socket's reading or its writing. Whoever may block in it holds its lock.
type direction struct {
	sync.Mutex
	deadline atomic.Pointer[time.Time]

	call  func(fd int, p []byte) (int, error)
	await func(syscall.RawConn, func(uintptr) bool) error
	event uint32        // of epoll
	woken chan struct{} // by that event, a new deadline or Close
}

func (d *direction) until() time.Time {
	if t := d.deadline.Load(); t != nil {
		return *t
	}
	return time.Time{}
}

func (d *direction) expired() bool { return wait.Passed(d.until()) }

// sleep waits to be woken, or for the deadline.
func (d *direction) sleep() {
	var timeout <-chan time.Time
	if t := d.until(); !t.IsZero() {
		timer := time.NewTimer(time.Until(t))
		defer timer.Stop()
		timeout = timer.C
	}
	select {
	case <-d.woken:
	case <-timeout:
	}
}

// block sleeps until d's call gets somewhere: in Go's poller while s is there, and else by the waker.
func (s *Socket) block(d *direction, p []byte) (n int, err error) {
	waitErr := d.await(s.originalRaw, func(uintptr) bool {
		n, err = s.transfer(d.call, p)
		return !errors.Is(err, ErrWouldBlock)
	})
	switch {
	case waitErr == nil:
		return n, err
	case errors.Is(waitErr, os.ErrDeadlineExceeded):
		return 0, os.ErrDeadlineExceeded
	}
	if err := s.watch(d.event, true); err != nil {
		return 0, err
	}
	defer func() { _ = s.watch(d.event, false) }() // Close may have done it
	for {
		if d.sleep(); d.expired() {
			return 0, os.ErrDeadlineExceeded
		}
		if n, err = s.transfer(d.call, p); !errors.Is(err, ErrWouldBlock) {
			return n, err
		}
	}
}

// watch turns waking by an event on or off.
func (s *Socket) watch(event uint32, on bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waker == nil {
		return net.ErrClosed
	}
	events := s.watched &^ event
	if on {
		events |= event
	}
	err := s.WithDescriptor(func(fd int) error { return s.waker.watch(s, fd, s.watched, events) })
	if err == nil {
		s.watched = events
	}
	return err
}

func (s *Socket) wake() {
	wait.Signal(s.reading.woken)
	wait.Signal(s.writes.woken)
}

// leaveGoPoller keeps a polled socket's packets from waking an idle thread. It is for good,
// as the way back would take a descriptor.
func (s *Socket) leaveGoPoller(w *waker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.original != nil {
		s.waker = w.retain()
		_ = s.original.Close() // whoever blocks on it goes over to the waker
		s.original = nil
	}
}

// stopBlocking wakes all who block on a socket that is being closed, and lets go of what they used.
func (s *Socket) stopBlocking(fd int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.original != nil {
		_ = s.original.Close()
	}
	if s.watched != 0 {
		_ = s.waker.watch(s, fd, s.watched, 0)
	}
	if s.waker != nil {
		s.waker.release()
	}
	s.original, s.waker, s.watched = nil, nil, 0
	s.wake()
}

func (s *Socket) setDeadline(t time.Time, directions ...*direction) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range directions {
		d.deadline.Store(&t)
		wait.Signal(d.woken)
	}
	if s.original != nil {
		_ = s.original.SetReadDeadline(s.reading.until())
		_ = s.original.SetWriteDeadline(s.writes.until())
	}
	return s.explain("set", s.WithDescriptor(func(int) error { return nil }))
}
