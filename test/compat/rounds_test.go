package compat

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

// gather enters with 7, and checks that the recorded peer's 42 comes back too.
func (r *replay) gather(b *barrier.Barrier) {
	values := during(r, "gather", func() ([]barrier.Value[int], error) {
		_, values, err := barrier.Gather(r.ctx, b, 7)
		return values, err
	})
	got := map[co.ID]int{}
	for _, v := range values {
		got[v.Node] = v.Value
	}
	equal(r.t, got, map[co.ID]int{r.peer.ID(): 42, r.node.ID(): 7})
}

func TestRecordedTracker(t *testing.T) {
	replayed(t, "tracker.txt", func(t *testing.T, r *replay) {
		b, err := barrier.New(r.node, 2, barrier.Name("swap"))
		check(t, err)
		r.play("join")
		status, err := b.Status(r.ctx)
		check(t, err)
		equal(t, len(status.Waiting), 0)
		equal(t, during(r, "round", func() (barrier.Round, error) { return b.Enter(r.ctx) }).Entered, 2)
		r.play("first value")
		r.gather(b)
		check(t, b.SetHeight(1))
		during(r, "commit", func() (object.Version, error) { return b.Commit(r.ctx) })
		r.play("track")
	})
}

func TestRecordedParticipant(t *testing.T) {
	replayed(t, "participant.txt", func(t *testing.T, r *replay) {
		b := during(r, "map", func() (*barrier.Barrier, error) { return barrier.Map(r.ctx, r.node, object.Named("swap")) })
		equal(t, b.Height(), 3)
		enter := func() (barrier.Round, error) { return b.Enter(r.ctx) }
		dropped := []co.ID{co.ID(r.script.bytes("05*16"))}
		equal(t, during(r, "round", enter),
			barrier.Round{Version: 4, Number: 6, Time: time.Unix(0, 42), Entered: 2, Dropped: dropped})
		r.gather(b)
		fails(r, "break", barrier.ErrBroken, enter)
		ctx, cancel := context.WithCancel(r.ctx)
		entered := start(t, func() (error, error) { _, err := b.Enter(ctx); return err, nil })
		r.play("wait")
		cancel()
		r.play("withdraw")
		matches(t, entered(), context.Canceled)
		equal(t, during(r, "sync", func() (object.Version, error) { return b.Sync(r.ctx, object.Newest) }), 6)
		equal(t, b.Height(), 6)
		check(t, b.Close())
		r.play("close")

		b = during(r, "track", func() (*barrier.Barrier, error) {
			return barrier.New(r.node, 2, barrier.Name("far"), barrier.Elastic(time.Second), barrier.TrackOn(r.peer))
		})
		commit := func() (object.Version, error) { return b.Commit(r.ctx) }
		check(t, b.SetHeight(3))
		equal(t, during(r, "commit", commit), 2)
		check(t, b.SetHeight(4))
		fails(r, "failed commit", co.ErrOverloaded, commit)
		fails(r, "end", object.ErrMasterGone, enter)
	})
}

func TestRecordedQueues(t *testing.T) {
	replayed(t, "queues.txt", func(t *testing.T, r *replay) {
		jobs, err := queue.New[string](r.node, queue.Name("jobs"))
		check(t, err)
		check(t, jobs.Push(r.ctx, "a"))
		r.play("serve")
		check(t, jobs.Wait(r.ctx))
		check(t, jobs.Push(r.ctx, strings.Repeat("x", 70000)))
		r.play("large item")
		check(t, jobs.Close())
		r.play("close")

		open := func(ref object.Ref) func() (*queue.Consumer[string], error) {
			return func() (*queue.Consumer[string], error) {
				return queue.Map[string](r.ctx, r.node, ref, queue.Prefetch(3))
			}
		}
		work := during(r, "map", open(object.Named("work")))
		pop := func() (queue.Item[string], error) { return work.Pop(r.ctx) }
		item := during(r, "pop", pop)
		equal(t, item.Value, "b")
		equal(t, item.Attempt, 2)
		item.Done()
		r.play("done")
		fails(r, "empty", queue.ErrEmpty, pop)
		fails(r, "withheld", co.ErrTooLarge, pop)
		check(t, work.Close())
		r.play("leave")
		fails(r, "ended", object.ErrMasterGone, open(object.Ref{ID: co.ID(r.script.bytes("04*16"))}))
	})
}
