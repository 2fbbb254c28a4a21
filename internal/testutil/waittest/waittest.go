// Package waittest tells a test when a call has begun to wait, so that the test need not sleep.
package waittest

import (
	"context"
	"sync"
)

// Watch returns a context like ctx, and a channel that is closed when somebody is about to sleep on it.
func Watch(ctx context.Context) (context.Context, <-chan struct{}) {
	waiting := make(chan struct{})
	return watched{ctx, sync.OnceFunc(func() { close(waiting) })}, waiting
}

type watched struct {
	context.Context
	asked func()
}

func (w watched) Done() <-chan struct{} {
	w.asked()
	return w.Context.Done()
}

// Impatient returns a context that is cancelled just when somebody is about to sleep on it.
func Impatient(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	return watched{ctx, cancel}
}
