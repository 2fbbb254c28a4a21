package barrier_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/race"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
)

type scene struct {
	Frame int
	Done  bool
}

// A lockedWall checks that all who swap in a round show the same frame.
type lockedWall struct {
	*pair
	value  *scene
	frames *object.Master
	swap   *barrier.Barrier

	mu     sync.Mutex
	rounds map[string]int
}

type screen struct {
	shows    atomic.Int64 // the frame of its last round
	swaps    atomic.Int64
	noSignal atomic.Int64
	drawing  sync.Mutex // a test holds it to freeze the tile
	ended    chan error
}

func newLockedWall(t *testing.T, height int, opts ...barrier.Option) *lockedWall {
	w := &lockedWall{pair: newPair(t, height, opts...), value: &scene{Frame: 1}, rounds: map[string]int{}}
	var err error
	w.frames, err = object.Register(w.App, w.value, object.Name("scene"), object.Epoch(1))
	w.ok(err)
	w.swap = w.master
	return w
}

func (w *lockedWall) tile(n *co.Node, swap *barrier.Barrier) *screen {
	var value scene
	replica, err := object.Map(w.ctx, n, object.Named("scene"), &value, object.Follow())
	w.ok(err)
	s, frames := &screen{ended: make(chan error, 1)}, barrier.NewFrameLock(swap, replica)
	frames.NoSignal = func() { s.noSignal.Add(1) }
	go func() {
		for frames.Next(w.ctx) && !value.Done {
			s.drawing.Lock()
			drawn := value.Frame
			s.drawing.Unlock()
			if round, ok := frames.Swap(w.ctx); ok {
				w.note(round, drawn)
				s.swaps.Add(1)
				s.shows.Store(int64(drawn))
			}
		}
		s.ended <- frames.Err()
	}()
	return s
}

func (w *lockedWall) note(round barrier.Round, frame int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := fmt.Sprint(round.Number, round.Time.UnixNano())
	if other, ok := w.rounds[key]; ok && other != frame && round.Number != 0 {
		w.Errorf("round %d shows the frames %d and %d", round.Number, other, frame)
	}
	w.rounds[key] = frame
}

// show shows the present frame, and commits the next.
func (w *lockedWall) show() barrier.Round {
	w.Helper()
	round, err := w.swap.Show(w.ctx, w.frames)
	w.ok(err)
	w.note(round, w.value.Frame)
	w.value.Frame++
	_, err = w.frames.Commit(w.ctx)
	w.ok(err)
	return round
}

func (w *lockedWall) showUntil(entered int) {
	w.Helper()
	for w.show().Entered != entered {
	}
}

func (w *lockedWall) finish(screens ...*screen) {
	w.Helper()
	w.value.Done = true
	_, err := w.frames.Commit(w.ctx)
	w.ok(err)
	w.ok(w.swap.Close())
	for _, s := range screens {
		w.ok(<-s.ended)
	}
}

func TestAFrameLockBringsLateAndDroppedTilesIntoStep(t *testing.T) {
	t.Parallel()
	w := newLockedWall(t, 2, barrier.Elastic(50*time.Millisecond))
	first := w.tile(w.Nodes[1], w.tiles[0])
	w.showUntil(2)
	late := w.tile(w.Nodes[2], w.tiles[1])
	w.showUntil(3)

	late.drawing.Lock()
	w.showUntil(2)
	w.show()
	late.drawing.Unlock()
	w.showUntil(3)

	// The tiles go on without the application, which then must not wait for them.
	waittest.Eventually(t, "a round without the application", func() bool { return first.shows.Load() == int64(w.value.Frame) })
	w.equal(w.show(), barrier.Round{})
	w.showUntil(3)

	// One that joins while nothing changes shows what the others show.
	_, err := w.swap.Show(w.ctx, w.frames)
	w.ok(err)
	last := w.tile(w.Nodes[3], w.tiles[2])
	waittest.Eventually(t, "the still picture", func() bool { return last.shows.Load() == int64(w.value.Frame) })
	last.drawing.Lock() // it misses the end of the barrier
	w.show()
	w.finish(first, late)
	last.drawing.Unlock()
	w.ok(<-last.ended)
}

func TestAHandoverSkipsAndRepeatsNoFrame(t *testing.T) {
	for kind, opts := range map[string][]barrier.Option{"strict": nil, "elastic": {barrier.Elastic(time.Hour)}} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newLockedWall(t, 3, opts...)
			screens := []*screen{w.tile(w.Nodes[1], w.tiles[0]), w.tile(w.Nodes[2], w.tiles[1])}
			standby := w.standby
			for epoch := range uint64(6) {
				n, spare := []*co.Node{w.Nodes[0], w.Nodes[3]}[epoch%2], new(scene)
				if epoch > 0 {
					standby = w.follower(n, barrier.Standby())
					_, _ = n.ConnectID(w.ctx, w.Nodes[1].ID())
					_, _ = n.ConnectID(w.ctx, w.Nodes[2].ID())
				}
				replica, err := object.Map(w.ctx, n, object.Named("scene"), spare, object.Standby())
				w.ok(err)
				for range 5 {
					w.show()
				}
				_, err = replica.Sync(w.ctx, w.frames.Version()) // a busy machine may have made it late
				w.ok(err)
				w.frames, err = replica.Promote(w.ctx, epoch+2)
				w.ok(err)
				w.ok(standby.Promote(w.ctx, epoch+2))
				w.value, w.swap = spare, standby
			}
			w.equal(w.show().Number, uint64(31))
			w.finish(screens...)
			for _, s := range screens {
				w.equal([]int64{s.shows.Load(), s.swaps.Load()}, []int64{31, 31})
			}
		})
	}
}

func TestAFrameLockOutlivesAStandbyThatWasBehindAndARestart(t *testing.T) {
	t.Parallel()
	w := newLockedWall(t, 3, barrier.Elastic(time.Hour))
	screens := []*screen{w.tile(w.Nodes[1], w.tiles[0]), w.tile(w.Nodes[2], w.tiles[1])}
	spare := new(scene)
	replica, err := object.Map(w.ctx, w.Nodes[0], object.Named("scene"), spare, object.Standby())
	w.ok(err)
	w.show()
	barrier.Ping(w.ctx, w.standby)
	w.Proxies[0].Freeze()
	for range 5 {
		w.show()
	}
	w.Kill()
	w.frames, err = replica.Promote(w.ctx, 2)
	w.ok(err)
	w.ok(w.standby.Promote(w.ctx, 2))
	w.value, w.swap = spare, w.standby
	w.showUntil(3)

	w.ok(w.frames.Close())
	w.ok(w.swap.Close())
	waittest.Eventually(t, "no signal", func() bool { return screens[0].noSignal.Load() > 0 && screens[1].noSignal.Load() > 0 })
	w.value = &scene{Frame: 1000}
	w.swap = w.create(w.Nodes[0], 3, barrier.Name("swap"), barrier.Epoch(2))
	w.frames, err = object.Register(w.Nodes[0], w.value, object.Name("scene"), object.Epoch(2))
	w.ok(err)
	w.equal(w.show().Entered, 3)
	w.finish(screens...)
	w.equal([]int64{screens[0].shows.Load(), screens[0].noSignal.Load()}, []int64{1000, 1})
}

func TestAFrameLockEndsWithItsContextOrAMasterThatItDoesNotFollow(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, nodes := r.wall(1, 2)
		frames, err := object.Register(nodes[0], new(scene))
		r.ok(err)
		replica, err := object.Map(r.ctx, nodes[1], frames.Ref(), new(scene))
		r.ok(err)
		fails := func(ctx context.Context, swaps bool) error {
			lock := barrier.NewFrameLock(tiles[0], replica)
			r.equal(lock.Next(ctx), true)
			if swaps {
				_, ok := lock.Swap(ctx)
				r.equal(ok, false)
			}
			r.equal(lock.Next(ctx), false)
			return lock.Err()
		}
		r.is(fails(r.briefly(), true), context.DeadlineExceeded)
		r.is(fails(r.briefly(), false), context.DeadlineExceeded)
		r.ok(master.Close())
		r.ok(frames.Close())
		r.is(fails(r.ctx, true), object.ErrMasterGone)
		r.is(fails(r.ctx, false), object.ErrMasterGone)

		lock := barrier.NewFrameLock(tiles[0], replica)
		lock.Swap(r.ctx)
		r.says(lock.Err(), "Next must come before")
	})
}

func TestAFrameLocksCallsGoOnWithAnotherContext(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, nodes := r.wall(1, 2)
		var value, seen scene
		frames, err := object.Register(nodes[0], &value)
		r.ok(err)
		replica, err := object.Map(r.ctx, nodes[1], frames.Ref(), &seen)
		r.ok(err)
		lock := barrier.NewFrameLock(tiles[0], replica)
		r.equal(lock.Next(r.ctx), true)
		for value.Frame < 3 {
			_, ok := lock.Swap(r.briefly())
			r.equal(ok, false)
			r.is(lock.Err(), context.DeadlineExceeded)
			shown := make(chan error)
			go func() {
				_, err := master.Show(r.ctx, frames)
				shown <- err
			}()
			_, ok = lock.Swap(r.ctx)
			r.equal(ok, true)
			r.ok(<-shown)

			r.equal(lock.Next(r.briefly()), false)
			value.Frame++
			_, err = frames.Commit(r.ctx)
			r.ok(err)
			r.equal(lock.Next(r.ctx), true)
			r.ok(lock.Err())
			r.equal(seen.Frame, value.Frame)
		}
	})
}

func TestALockedFrameAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates")
	}
	r := rig{t, setups[0], t.Context()}
	master, tiles, nodes := r.wall(1, 2)
	var value, seen scene
	frames, err := object.Register(nodes[0], &value)
	r.ok(err)
	replica, err := object.Map(r.ctx, nodes[1], frames.Ref(), &seen)
	r.ok(err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for lock := barrier.NewFrameLock(tiles[0], replica); lock.Next(r.ctx); {
			lock.Swap(r.ctx)
		}
	}()
	allocations := testing.AllocsPerRun(3000, func() {
		_, _ = master.Show(r.ctx, frames)
		value.Frame++
		_, _ = frames.Commit(r.ctx)
	})
	r.ok(nodes[1].Close())
	<-done
	r.equal([]any{allocations, seen.Frame >= 3000}, []any{0.0, true})
}
