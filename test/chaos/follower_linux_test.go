package chaos_test

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co/elect"
	"github.com/collage/collage/object"
)

// followAll is a process of a wall with failover. It maps each name once.
func (w *worker) followAll(ctx context.Context, loops *sync.WaitGroup) {
	voters := []string{nodeName(1), nodeName(2), nodeName(3)}
	host := 1 + slices.Index(voters, w.node.Name())
	var election *elect.Election
	if host > 0 {
		var err error
		election, err = elect.Join(context.Background(), w.node, "wall", voters...)
		must(err)
	}
	if host == appHost || host == standbyHost {
		loops.Go(func() { w.leadInTurn(ctx, election) })
	} else {
		loops.Go(func() { w.watchTraffic(ctx) })
		loops.Go(func() { w.showFrames(ctx) })
	}
	loops.Go(func() {
		if b := w.mapBarrier(ctx, strict, barrier.Follow()); b != nil {
			defer w.close(strict, b.Close)
			if err := w.keepEntering(ctx, mapping{strict, 1, w.random(strict)}, b); ctx.Err() == nil {
				w.log(event{Kind: surprise, What: strict, Text: err.Error()})
			}
		}
	})
}

// mapScene returns nil only if ctx has ended. So does mapBarrier.
func (w *worker) mapScene(ctx context.Context, value *world, option object.MapOption) (replica *object.Replica) {
	for replica == nil && ctx.Err() == nil {
		_ = w.call(ctx, "map scene", startLimit, func(ctx context.Context) (err error) {
			replica, err = object.Map(ctx, w.node, object.Named(scene), value, option)
			return err
		})
	}
	return replica
}

func (w *worker) mapBarrier(ctx context.Context, name string, option barrier.MapOption) (b *barrier.Barrier) {
	for b == nil && ctx.Err() == nil {
		_ = w.call(ctx, "map "+name, startLimit, func(ctx context.Context) (err error) {
			b, err = barrier.Map(ctx, w.node, object.Named(name), option)
			return err
		})
	}
	return b
}

func (w *worker) showFrames(ctx context.Context) {
	var value world
	replica, swap := w.mapScene(ctx, &value, object.Follow()), w.mapBarrier(ctx, elastic, barrier.Follow())
	if ctx.Err() != nil {
		return
	}
	frames := barrier.NewFrameLock(swap, replica)
	for frames.Next(ctx) {
		sum, before := w.logScene(replica, &value), swap.Ref()
		// After a restart in between, there is no telling which barrier the round was of.
		if r, ok := frames.Swap(ctx); ok && swap.Ref().ID == before.ID {
			w.logSwap(before, r, sum)
		}
	}
	if ctx.Err() == nil {
		w.log(event{Kind: surprise, What: "frame lock", Text: frames.Err().Error()})
	}
}

func (w *worker) logScene(of interface {
	Ref() object.Ref
	Epoch() uint64
}, value *world,
) (sum uint32) {
	ref := of.Ref()
	e := event{Kind: holds, What: scene, Master: ref.ID.String(), Version: uint64(ref.Version), Epoch: of.Epoch(), Sum: value.sum()}
	w.log(e)
	return e.Sum
}

func (w *worker) logSwap(ref object.Ref, r barrier.Round, sum uint32) {
	if r.Number > 0 {
		e := roundEvent(elastic, ref, r)
		e.Sum = sum
		w.log(e)
	}
}

func roundEvent(name string, ref object.Ref, r barrier.Round) event {
	return event{
		Kind: round, What: name, Master: ref.ID.String(), Version: uint64(r.Version), N: int64(r.Number),
		Entered: r.Entered, Released: now() - time.Since(r.Time), Stamp: r.Time.UnixNano(),
	}
}
