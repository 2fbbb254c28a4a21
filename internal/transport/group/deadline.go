package group

import (
	"sync"
	"sync/atomic"
	"time"
)

// A deadline can be moved while calls wait for it. The zero value is none.
type deadline struct {
	over atomic.Bool

	mu    sync.Mutex // guards all below, and changes of over
	ch    chan struct{}
	timer *time.Timer
	sets  int // tells a timer that it was replaced
}

func (d *deadline) set(t time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
	}
	if d.over.Swap(false) || d.ch == nil {
		d.ch = make(chan struct{})
	}
	d.sets++
	switch left, set := time.Until(t), d.sets; {
	case t.IsZero():
	case left <= 0:
		d.expire()
	default:
		d.timer = time.AfterFunc(left, func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.sets == set {
				d.expire()
			}
		})
	}
}

func (d *deadline) expire() {
	d.over.Store(true)
	close(d.ch)
}

func (d *deadline) expired() bool { return d.over.Load() }

// passed returns a channel that is closed at the deadline. That of a nil deadline never is.
func (d *deadline) passed() <-chan struct{} {
	if d == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ch == nil {
		d.ch = make(chan struct{})
	}
	return d.ch
}
