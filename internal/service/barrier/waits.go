package barrier

import (
	"context"
	"sync"

	"github.com/collage/collage/internal/wait"
)

// waits is the calls that each wait for one number, such as a version, so that an event wakes only its own.
// The zero value is empty. Its owner's lock guards it.
type waits struct{ byNumber map[uint64]*numberWait }

type numberWait struct {
	wait.Cond
	calls int
}

func (w *waits) wait(ctx context.Context, number uint64, mu sync.Locker, sleeper wait.Sleeper) error {
	if w.byNumber == nil {
		w.byNumber = map[uint64]*numberWait{}
	}
	n := w.byNumber[number]
	if n == nil {
		n = &numberWait{}
		w.byNumber[number] = n
	}
	n.calls++
	err := n.Wait(ctx, mu, sleeper)
	if n.calls--; n.calls == 0 {
		delete(w.byNumber, number)
	}
	return err
}

func (w *waits) wake(number uint64) {
	if n := w.byNumber[number]; n != nil {
		n.Broadcast()
	}
}

func (w *waits) wakeAll() {
	for _, n := range w.byNumber {
		n.Broadcast()
	}
}
