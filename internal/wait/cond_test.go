package wait_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/collage/collage/internal/wait"
)

func TestAMutexPassesInOrderAndSkipsThoseWhoGaveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var m wait.Mutex
		var order []int
		m.TryLock()
		impatient, giveUp := context.WithCancel(t.Context())
		for i := range 6 {
			go func() {
				mu.Lock()
				defer mu.Unlock()
				ctx := []context.Context{impatient, t.Context()}[i%2]
				if err := m.Lock(ctx, &mu); err == nil {
					order = append(order, i)
					m.Unlock()
				} else if !errors.Is(err, context.Canceled) {
					t.Error(err)
				}
			}()
			synctest.Wait()
		}
		giveUp()
		synctest.Wait()
		mu.Lock()
		m.Unlock()
		mu.Unlock()
		synctest.Wait()
		if !slices.Equal(order, []int{1, 3, 5}) || !m.TryLock() {
			t.Errorf("it went to %v, and must be free after that", order)
		}
	})
}

// Otherwise a Mutex that is handed to a waiter as its context ends would stay locked.
func TestAWakeUpThatCrossesTheContextsEndCounts(t *testing.T) {
	var mu sync.Mutex
	var c wait.Cond
	mu.Lock()
	defer mu.Unlock()
	late := sleeper(func() error { c.Signal(); return context.Canceled })
	if err := c.Wait(t.Context(), &mu, late); err != nil {
		t.Errorf("Wait was woken, and returned %v", err)
	}
	ended, end := context.WithCancel(t.Context())
	end()
	if err := c.Wait(ended, &mu, nil); err == nil || c.Signal() {
		t.Errorf("the next Wait returned %v, or stayed listed", err)
	}
}

type sleeper func() error

func (s sleeper) Sleep(context.Context, chan struct{}) error { return s() }
