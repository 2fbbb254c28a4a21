package verbs

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// A waiter sleeps on an event descriptor in Go's poller, so that it holds no thread.
type waiter struct{ file *os.File }

// wait calls take until it no longer fails with EAGAIN. A timeout of 0 means none.
func (w waiter) wait(timeout time.Duration, take func() error) error {
	var deadline time.Time
	if timeout > 0 {
		deadline = time.Now().Add(timeout)
	}
	if err := w.file.SetReadDeadline(deadline); err != nil {
		return err
	}
	raw, err := w.file.SyscallConn()
	if err != nil {
		return err
	}
	var taken error
	err = raw.Read(func(uintptr) bool {
		taken = take()
		return !errors.Is(taken, syscall.EAGAIN)
	})
	if err != nil {
		return err
	}
	return taken
}

// Interrupt fails the present wait and all later ones. Any goroutine may call it.
func (w waiter) Interrupt() { _ = w.file.Close() }
