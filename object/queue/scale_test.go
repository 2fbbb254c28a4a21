package queue_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/race"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

// A counted context counts how often calls go to sleep on it.
type counted struct {
	context.Context
	sleeps *atomic.Int64
}

func (c counted) Done() <-chan struct{} {
	c.sleeps.Add(1)
	return c.Context.Done()
}

const crowd = 500

func TestAnItemWakesOneCall(t *testing.T) {
	r := newRig(t)
	c := r.consumer(r.away, 0)
	var sleeps atomic.Int64
	var results []<-chan error
	for range crowd {
		results = append(results, r.blocked(func(ctx context.Context) error { return failure(c.Next(counted{ctx, &sleeps})) }))
	}
	for i, result := range results {
		r.is(failure(c.Pop(r.ctx)), queue.ErrEmpty)
		r.is(r.Push(r.ctx, i), nil)
		r.is(<-result, nil)
	}
	r.equal(sleeps.Load(), int64(crowd))
}

func TestADoneWakesOnePush(t *testing.T) {
	r := newRig(t, func(_ int, cfg *co.Config) { cfg.Limits.Backlog = 100 }) // one number
	r.is(r.Push(r.ctx, 0), nil)
	var sleeps atomic.Int64
	var results []<-chan error
	for i := range crowd {
		results = append(results, r.blocked(func(ctx context.Context) error { return r.Push(counted{ctx, &sleeps}, i+1) }))
	}
	c := r.consumer(r.away, 0)
	for i, result := range results {
		r.pop(c, i, 1).Done()
		r.is(<-result, nil)
	}
	r.equal(sleeps.Load(), int64(crowd))
}

// A worker that pushes before its Done would else wait for the large batch, and that for the worker.
func TestASmallPushPassesALargeOne(t *testing.T) {
	r := newRig(t, func(_ int, cfg *co.Config) { cfg.Limits.Backlog = 140 }) // two numbers
	r.is(r.Push(r.ctx, 1, 2), nil)
	large := r.blocked(func(ctx context.Context) error { return r.Push(ctx, 4, 5, 6) })
	small := r.blocked(func(ctx context.Context) error { return r.Push(ctx, 3) })
	c := r.consumer(r.away, 0)
	r.pop(c, 1, 1).Done()
	r.is(<-small, nil)
	r.pop(c, 2, 1).Done()
	r.pop(c, 3, 1).Done()
	r.is(<-large, nil)
}

func TestManyQueuesClose(t *testing.T) {
	r := newRig(t)
	queues := 100_000 // each looking at all consumers would take minutes
	if race.Enabled {
		queues /= 20
	}
	var last *queue.Consumer[int]
	var masters []*queue.Master[int]
	for range queues {
		m := must(queue.New[int](r.home))
		masters, last = append(masters, m), must(queue.Map[int](t.Context(), r.home, m.Ref()))
	}
	for _, m := range masters {
		r.is(m.Close(), nil)
	}
	r.is(failure(last.Next(t.Context())), object.ErrMasterGone)
}
