// Package waittest tells a test when a call has begun to wait, so that the test need not sleep.
package waittest

import (
	"context"
	"sync"
	"testing"
	"time"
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

// Blocked starts a call, and returns once that is about to sleep on its context.
func Blocked(ctx context.Context, t testing.TB, call func(context.Context) error) <-chan error {
	t.Helper()
	ctx, waiting := Watch(ctx)
	result := make(chan error, 1)
	go func() { result <- call(ctx) }()
	select {
	case <-waiting:
	case err := <-result:
		t.Fatalf("the call did not wait: %v", err)
	}
	return result
}

// Eventually waits for what no event tells of.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	limit := time.Now().Add(time.Minute)
	for poll := time.Tick(time.Millisecond); !holds(); <-poll {
		if time.Now().After(limit) {
			t.Fatal("it never happened that", what)
		}
	}
}
