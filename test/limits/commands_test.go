package limits

import (
	"context"
	"slices"
	"testing"

	"github.com/collage/collage/co"
)

func TestLongCallsAreRefused(t *testing.T) {
	for name, c := range map[string]struct{ size, running int }{
		"by their bytes":  {piece, fitting(limits.Backlog)},
		"by their number": {4 << 10, 1024},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			_, to := r.join(r.address)
			ctx, giveUp := context.WithCancel(r.ctx)
			defer giveUp()
			// One more caller than fits, so each answer is a refusal and frees one to call again.
			answers := make(chan error, c.running+1)
			call := func() { answers <- errorOf(hang.Call(ctx, to, noise()[:c.size])) }
			for range c.running {
				go call()
			}
			for range min(pieces*piece/c.size, 1<<15) {
				go call()
				r.is(<-answers, co.ErrOverloaded)
			}
			r.survives(usualPeak)
			giveUp()
			for range c.running {
				r.is(<-answers, context.Canceled)
			}
		})
	}
}

// awaitNotes runs the subject's command queue until the note with that number has been handled.
func (r *rig) awaitNotes(last int) (seen []int) {
	r.Helper()
	for !slices.Contains(seen, last) {
		var err error
		seen, err = notes.Call(r.ctx, r.peer, none{})
		r.must(err)
	}
	return seen
}

func TestLongUnhandledSendsMakeTheSenderWait(t *testing.T) {
	r := newRig(t)
	var want []int
	for i := range pieces {
		if i < fitting(limits.Queue) {
			r.must(note.Send(r.ctx, draw(i), r.peer))
			want = append(want, i)
			continue
		}
		ctx, cancel := context.WithTimeout(r.ctx, 2*moment)
		r.is(note.Send(ctx, picture{i, noise()[:piece]}, r.peer), context.DeadlineExceeded)
		cancel()
	}
	r.awaitNotes(len(want) - 1)
	r.must(note.Send(r.ctx, draw(pieces), r.peer))
	if seen := r.awaitNotes(pieces); !slices.Equal(seen, append(want, pieces)) {
		t.Errorf("it handled %v", seen)
	}
	r.survives(usualPeak)
}

// Each new peer has a new window, so tiles that restart could fill a node that runs no commands.
func TestLongSendsOfPeersThatLeftDoNotAddUp(t *testing.T) {
	r := newRig(t)
	sent := 0
	for sent < pieces {
		n, to := r.join(r.address)
		for range fitting(limits.Queue) {
			sent++
			r.must(note.Send(r.ctx, picture{sent, noise()[:piece]}, to))
		}
		r.must(n.Close())
	}
	r.subject.Expect("sends dropped")
	if seen := r.awaitNotes(sent); len(seen) < fitting(limits.Queue) || len(seen) > 2*fitting(limits.Backlog) {
		t.Errorf("it handled %v", seen)
	}
	r.survives(usualPeak)
}

func TestLongMessagesPastTheLimitAreNotSent(t *testing.T) {
	r := newRig(t)
	large := make([]byte, memoryCap+piece)
	r.is(errorOf(echo.Call(r.ctx, r.peer, large)), co.ErrTooLarge)
	r.is(note.Send(r.ctx, picture{Pixels: large}, r.peer), co.ErrTooLarge)
	r.survives(usualPeak)
}
