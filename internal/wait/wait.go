// Package wait has the ways in which goroutines wait for each other. Each wait ends with its context or deadline.
package wait

import (
	"context"
	"time"
)

// Signal marks a channel of capacity one as ready.
func Signal(ready chan struct{}) {
	select {
	case ready <- struct{}{}:
	default:
	}
}

// Show makes a channel of capacity one, which may be nil, ready or not.
func Show(c chan struct{}, ready bool) {
	if ready {
		Signal(c)
		return
	}
	select {
	case <-c:
	default:
	}
}

// Closed reports whether c, on which nothing is ever sent, is closed.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// For takes a signal from ready. One that is there already wins over a context that has ended.
func For(ctx context.Context, ready <-chan struct{}) error {
	select {
	case <-ready:
		return nil
	default:
	}
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Sleep returns after d, or with ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	t := time.NewTimer(d)
	defer t.Stop()
	select {
	case <-t.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
