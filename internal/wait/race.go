package wait

import (
	"context"
	"time"
)

// Stagger is how long a dial runs alone before the next address is tried beside it, as RFC 8305 advises.
const Stagger = 250 * time.Millisecond

// A Race is several tries, of which one has to succeed.
type Race[T any] struct {
	Tries int
	// Try must return soon after its context ends. That happens for the winner's too, once it has returned.
	Try func(ctx context.Context, i int) (T, error)
	// Delay is the time from the start of one try to that of try i. The default is Stagger.
	// A try starts sooner if all before it have failed.
	Delay func(i int) time.Duration
	// Discard, unless nil, takes what succeeds after the winner.
	Discard func(T)
}

// Run returns the first result and its index, when all tries have ended. If none succeeds, the index is -1.
// errs has the failures by index; a try that was not made, or was ended by the winner, has none.
func (r Race[T]) Run(ctx context.Context) (result T, winner int, errs []error) {
	type outcome struct {
		i     int
		value T
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	winner, errs = -1, make([]error, r.Tries)
	outcomes := make(chan outcome, 1)
	var due <-chan time.Time
	started, running := 0, 0
	start := func() {
		if due = nil; started == r.Tries || started > 0 && ctx.Err() != nil {
			return
		}
		try := func(i int) {
			value, err := r.Try(ctx, i)
			outcomes <- outcome{i, value, err}
		}
		if r.Tries == 1 { // on the caller's thread, which may be in a network namespace of its own
			try(0)
		} else {
			go try(started)
		}
		started, running = started+1, running+1
		if started < r.Tries && r.Delay != nil {
			due = time.After(r.Delay(started))
		} else if started < r.Tries {
			due = time.After(Stagger)
		}
	}
	for start(); running > 0; {
		select {
		case <-due:
			start()
		case o := <-outcomes:
			switch running--; {
			case winner < 0 && o.err == nil:
				result, winner = o.value, o.i
				cancel()
			case winner < 0:
				if errs[o.i] = o.err; running == 0 {
					start()
				}
			case o.err == nil && r.Discard != nil:
				r.Discard(o.value)
			}
		}
	}
	return result, winner, errs
}
