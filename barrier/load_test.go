package barrier_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/object"
)

// each runs f for every participant at once. The first error stops the others.
func (r rig) each(bs []*barrier.Barrier, f func(ctx context.Context, i int, b *barrier.Barrier) error) {
	r.Helper()
	ctx, cancel := context.WithCancelCause(r.ctx)
	defer cancel(nil)
	var wg sync.WaitGroup
	for i, b := range bs {
		wg.Go(func() {
			if err := f(ctx, i, b); err != nil {
				cancel(fmt.Errorf("participant %d: %w", i, err))
			}
		})
	}
	wg.Wait()
	r.ok(context.Cause(ctx))
}

func TestCommitsRunAhead(t *testing.T) {
	everywhere(t, func(r rig) {
		rounds := object.Version(10_000)
		if r.setup != setups[0] {
			rounds = 1000
		}
		height := func(v object.Version) int { return 2 + int(v%2) }
		master, tiles, nodes := r.wall(2, height(1))
		all := append(tiles, r.mapped(nodes[0], master.Ref()), master)
		r.each(all, func(ctx context.Context, i int, b *barrier.Barrier) error {
			for v := object.First; v <= rounds; v++ {
				if b == master {
					err := b.SetHeight(height(v))
					if got, commitErr := b.Commit(ctx); got != v || err != nil || commitErr != nil {
						return fmt.Errorf("commit %d made %d: %w", v, got, errors.Join(err, commitErr))
					}
					continue
				}
				if _, err := b.Sync(ctx, v); err != nil {
					return err
				}
				// They take turns to sit out the low rounds.
				if b.Height() == 2 && int(v/2%3) == i {
					continue
				}
				round, err := b.Enter(ctx)
				if err != nil {
					return err
				}
				if round.Version != v || round.Number != uint64(v) || round.Entered != height(v) {
					return fmt.Errorf("version %d released %+v", v, round)
				}
			}
			return nil
		})
	})
}

func TestARetryLoopStaysInStep(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, _ := r.wall(2, 3)
		var timeouts atomic.Int64
		r.each(append(tiles, master), func(ctx context.Context, i int, b *barrier.Barrier) error {
			random := rand.New(rand.NewPCG(uint64(i), 0))
			for want := uint64(1); want <= 300; {
				// From a microsecond to two milliseconds, so that a slow machine gets through too.
				brief, cancel := context.WithTimeout(ctx, time.Microsecond<<random.IntN(12))
				round, err := b.Enter(brief)
				cancel()
				switch {
				case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
					timeouts.Add(1)
				case err != nil:
					return err
				case round.Number != want:
					return fmt.Errorf("got round %d, want %d", round.Number, want)
				default:
					want++
				}
			}
			return nil
		})
		if timeouts.Load() == 0 {
			r.Fatal("no entry timed out")
		}
	})
}

func TestAWarmRoundDoesNotAllocate(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector allocates")
	}
	everywhere(t, func(r rig) {
		allowed := 0.0
		if r.secret != "" {
			allowed = 4 // crypto/tls allocates once for each read: two messages, and a read after each that finds nothing
		}
		for _, opts := range [][]barrier.Option{nil, {barrier.Elastic(time.Hour)}} {
			master, tiles, _ := r.wall(1, 2, opts...)
			ended := make(chan error)
			go func() {
				var err error
				for err == nil {
					_, err = tiles[0].Enter(r.ctx)
				}
				ended <- err
			}()
			round := func() {
				if _, err := master.Enter(r.ctx); err != nil {
					r.Fatal(err)
				}
			}
			for range 100 {
				round()
			}
			if n := testing.AllocsPerRun(300, round); n > allowed {
				r.Errorf("a round allocates %v times on the two nodes (elastic: %v)", n, opts != nil)
			}
			r.ok(master.Close())
			r.is(<-ended, object.ErrMasterGone)
		}
	})
}
