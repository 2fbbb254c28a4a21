package queue_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

func TestEachItemIsDoneOnce(t *testing.T) {
	r := newRig(t)
	const frames, tiles = 50, 40
	var counts [frames * tiles]atomic.Int32
	var workers sync.WaitGroup
	for i, n := range []*co.Node{r.home, r.away, r.away} {
		c := r.consumer(n, 4*i)
		for range 2 {
			workers.Go(func() {
				item, err := c.Next(r.ctx)
				for ; err == nil; item, err = c.Next(r.ctx) {
					counts[item.Value].Add(int32(item.Attempt))
					item.Done()
				}
				if !errors.Is(err, object.ErrMasterGone) {
					t.Error(err)
				}
			})
		}
	}
	for i := range counts {
		if r.is(r.Push(r.ctx, i), nil); i%tiles == tiles-1 {
			r.is(r.Wait(r.ctx), nil)
		}
	}
	r.is(r.Close(), nil)
	workers.Wait()
	for i := range counts {
		r.equal(counts[i].Load(), int32(1))
	}
}

func TestEmptyIsNoTimeout(t *testing.T) {
	r := newRig(t)
	far, proxy := r.far(0)
	c := r.consumer(far, 0)
	r.is(failure(c.Pop(r.ctx)), queue.ErrEmpty)
	r.is(failure(c.Next(r.briefly())), context.DeadlineExceeded)
	r.is(failure(c.Pop(r.ctx)), queue.ErrEmpty)

	proxy.Freeze()
	r.is(r.Push(r.ctx, 7), nil)
	err := failure(c.Pop(r.briefly()))
	r.is(err, context.DeadlineExceeded)
	r.equal(errors.Is(err, queue.ErrEmpty), false)
	proxy.Thaw()
	// Not Pop: the master may not have heard of the timeout yet.
	item, err := r.consumer(r.away, 0).Next(r.ctx)
	r.is(err, nil)
	r.equal([]int{item.Value, item.Attempt}, []int{7, 1})
	item.Done()
	r.is(r.Wait(r.ctx), nil)
}

func TestPrefetchIsNotHoarded(t *testing.T) {
	r := newRig(t)
	r.is(r.Push(r.ctx, 0, 1, 2, 3, 4), nil)
	far, proxy := r.far(0)
	greedy := r.consumer(far, 100)
	r.pop(greedy, 0, 1)
	r.equal(r.Len(), 0)

	other := r.consumer(r.home, 0)
	proxy.Freeze()
	r.is(failure(other.Pop(r.briefly())), context.DeadlineExceeded)
	proxy.Thaw()
	for i := 1; i < 5; i++ {
		r.pop(other, i, 1)
	}
	r.is(failure(other.Pop(r.ctx)), queue.ErrEmpty)
	r.is(failure(greedy.Pop(r.ctx)), queue.ErrEmpty)
}

func TestUnfinishedItemsGoToAnother(t *testing.T) {
	for _, end := range []string{"close", "node close", "cut", "freeze"} {
		t.Run(end, func(t *testing.T) {
			r := newRig(t, func(_ int, cfg *co.Config) { cfg.PeerTimeout = time.Second })
			far, proxy := r.far(time.Second)
			r.is(r.Push(r.ctx, 0, 1), nil)
			c := r.consumer(far, 1)
			late := r.pop(c, 0, 1) // and 1 is prefetched
			r.equal(r.Len(), 0)
			r.is(r.Push(r.ctx, 2), nil)
			map[string]func(){
				"close": func() { _ = c.Close() }, "node close": func() { _ = far.Close() },
				"cut": proxy.Close, "freeze": proxy.Freeze,
			}[end]()
			late.Done()
			for tick := time.Tick(time.Millisecond); r.Len() < 3; <-tick {
				r.is(r.ctx.Err(), nil)
			}
			other := r.consumer(r.away, 2)
			r.pop(other, 0, 2).Done()
			r.pop(other, 1, 2).Done()
			r.pop(other, 2, 1).Done()
			r.is(r.Wait(r.ctx), nil)
		})
	}
}

func TestDoneCountsOnce(t *testing.T) {
	r := newRig(t)
	r.is(r.Push(r.ctx, 1, 2), nil)
	a, b := r.consumer(r.away, 0), r.consumer(r.away, 0)
	first, second := r.pop(a, 1, 1), r.pop(b, 2, 1)
	first.Done()
	first.Done()
	queue.Item[int]{}.Done()
	r.is(failure(a.Pop(r.ctx)), queue.ErrEmpty)
	r.is(r.Wait(r.briefly()), context.DeadlineExceeded)
	second.Done()
	r.is(r.away.Close(), nil)
	r.is(r.Wait(r.ctx), nil)
}

func TestEndsWakeBlockedCalls(t *testing.T) {
	for _, end := range []string{"master", "master's node", "link", "consumer", "consumer's node"} {
		t.Run(end, func(t *testing.T) {
			r := newRig(t)
			far, proxy := r.far(0)
			c := r.consumer(far, 2)
			r.is(r.Push(r.ctx, 1), nil)
			r.pop(c, 1, 1)
			taking, waiting := r.blocked(next(c)), r.blocked(r.Wait)
			r.is(map[string]func() error{
				"master": r.Close, "master's node": r.home.Close, "consumer": c.Close, "consumer's node": far.Close,
				"link": func() error { proxy.Close(); return nil },
			}[end](), nil)
			want := object.ErrMasterGone
			if strings.HasPrefix(end, "consumer") {
				want = net.ErrClosed
			}
			r.is(<-taking, want)
			r.is(failure(c.Pop(r.ctx)), want)
			if !strings.HasPrefix(end, "master") {
				r.is(r.Close(), nil)
			}
			r.is(<-waiting, net.ErrClosed)
			r.is(r.Push(r.ctx, 2), net.ErrClosed)
		})
	}
}

func TestWrongTypeLosesNothing(t *testing.T) {
	r := newRig(t)
	r.is(r.Push(r.ctx, 1, 2, 3), nil)
	wrong := must(queue.Map[string](r.ctx, r.away, r.Ref()))
	for range 3 {
		r.is(failure(wrong.Pop(r.ctx)), object.ErrType)
	}
	right := r.consumer(r.away, 0)
	r.equal(r.Len(), 3)
	for i := range 3 {
		r.pop(right, i+1, 1).Done()
	}
	r.is(r.Wait(r.ctx), nil)
}

func TestPushIsBounded(t *testing.T) {
	r := newRig(t, func(_ int, cfg *co.Config) { cfg.Limits.Backlog = 200 }) // three numbers
	r.is(r.Push(r.ctx, 1, 2), nil)
	r.is(r.Push(r.briefly(), 3, 4), context.DeadlineExceeded)
	r.equal(r.Len(), 2)
	pushing := r.blocked(func(ctx context.Context) error { return r.Push(ctx, 3, 4) })
	r.pop(r.consumer(r.away, 0), 1, 1).Done()
	r.is(<-pushing, nil)

	pushing = r.blocked(func(ctx context.Context) error { return r.Push(ctx, make([]int, 10)...) })
	r.equal(r.Clear(), 3)
	r.is(<-pushing, nil)
	waiting := r.blocked(r.Wait)
	r.equal(r.Clear(), 10)
	r.is(<-waiting, nil)
}

func TestLargeItems(t *testing.T) {
	r := newRig(t, func(i int, cfg *co.Config) { cfg.Limits.Message = 8 << 20 >> (2 * i) })
	m := must(queue.New[[]byte](r.home))
	items := [][]byte{bytes.Repeat([]byte("large"), 300_000), []byte("small"), make([]byte, 3<<20)}
	r.is(m.Push(r.ctx, items[1], make([]byte, 9<<20)), co.ErrTooLarge)
	r.equal(m.Len(), 0)
	r.is(m.Push(r.ctx, items...), nil)

	c := must(queue.Map[[]byte](r.ctx, r.away, m.Ref()))
	for i, want := range items {
		if i == 2 {
			r.is(failure(c.Pop(r.ctx)), co.ErrTooLarge)
			c = must(queue.Map[[]byte](r.ctx, r.home, m.Ref()))
		}
		item, err := c.Next(r.ctx) // a refused item may still be on its way back, which Pop calls empty
		r.is(err, nil)
		r.equal(bytes.Equal(item.Value, want), true)
		item.Done()
	}
	r.is(m.Wait(r.ctx), nil)
}

func TestPrefetchRespectsTheSendQueue(t *testing.T) {
	r := newRig(t, func(_ int, cfg *co.Config) { cfg.Limits.Queue = 1 << 20 })
	far, proxy := r.far(0)
	m := must(queue.New[[]byte](r.home))
	c := must(queue.Map[[]byte](r.ctx, far, m.Ref(), queue.Prefetch(5000)))
	r.is(failure(c.Pop(r.ctx)), queue.ErrEmpty)
	proxy.Freeze()
	r.is(m.Push(r.ctx, slices.Repeat([][]byte{make([]byte, 30<<10)}, 1000)...), nil)
	if m.Len() == 0 {
		t.Error("30 MB were queued for a link that takes nothing")
	}
	proxy.Thaw()
	for range 1000 {
		item, err := c.Pop(r.ctx)
		r.is(err, nil)
		item.Done()
	}
	r.is(m.Wait(r.ctx), nil)
}

func TestNamesAndBadInput(t *testing.T) {
	r := newRig(t)
	r.is(failure(queue.New[int](r.home, queue.Name("work"))), object.ErrExists)
	frame := must(object.Register(r.home, new(int)))
	r.is(failure(queue.Map[int](r.ctx, r.away, frame.Ref())), object.ErrType)
	for want, err := range map[string]error{
		"name is empty": failure(queue.New[int](r.home, queue.Name(""))),
		"Reply":         failure(queue.New[struct{ Reply chan int }](r.home)),
		"Prefetch(-1)":  failure(queue.Map[int](r.ctx, r.away, r.Ref(), queue.Prefetch(-1))),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, and should mention %q", err, want)
		}
	}
	r.is(r.Close(), nil)
	r.is(failure(queue.Map[int](r.ctx, r.away, r.Ref())), object.ErrNotFound)
	mapping := r.blocked(func(ctx context.Context) error { return failure(queue.Map[int](ctx, r.away, object.Named("work"))) })
	must(queue.New[int](r.home, queue.Name("work")))
	r.is(<-mapping, nil)
}
