package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func init() {
	harness.Register(harness.Row{
		Name:    "share/fetch",
		About:   "a fetch of 16 MiB while commits of 1 MiB fill 1 Gbit/s, beside the same on an idle link",
		Netlab:  []string{"--hosts", "2", "--rate", "1gbit"},
		Sides:   []harness.Side{{Name: "ours", Run: fetches{Streaming: true}.run}, {Name: "idle", Run: fetches{}.run}},
		Figures: []harness.Figure{{Name: "time", Unit: "ms", Beside: []string{"idle"}, AtMost: 3}},
	})
}

// fetches are rank 1's, each of another object of rank 0's, so that no cache has it.
type fetches struct {
	Streaming   bool
	Size, Count int
}

const streamFrame = 1 << 20

func (f fetches) run(t *harness.Trial) (harness.Values, error) {
	if f.Size, f.Count = 16<<20, 5; t.Quick {
		f.Count = 1
	}
	times, err := runRanks[[]float64](t, fetchRole, team{size: 2, netlab: true}, f)
	if err != nil {
		return nil, err
	}
	return harness.Values{"time": harness.Quantile(times[1], 0.5)}, nil
}

var fetchRole = splitRole("fetches", serveFetches, makeFetches)

func serveFetches(ctx context.Context, parent *harness.Parent, r rank[fetches]) error {
	node, err := r.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	for i := range r.Work.Count {
		if _, err := object.Register(node, &scene{Data: random(r.Work.Size, byte(i))}, object.Name(fmt.Sprint(i))); err != nil {
			return err
		}
	}
	video, err := object.Register(node, &scene{Data: random(streamFrame, 255)}, object.Name("video"), object.Snapshots())
	if err != nil {
		return err
	}
	go func() {
		for err := error(nil); r.Work.Streaming && err == nil; { // until the node closes
			_, err = video.Commit(ctx)
		}
	}()
	if err := parent.Send(node.Addr()); err != nil {
		return err
	}
	return parent.Finish([]float64(nil))
}

func makeFetches(ctx context.Context, parent *harness.Parent, r rank[fetches]) error {
	node, err := r.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	video, err := object.Map(ctx, node, object.Named("video"), new(scene))
	if err != nil {
		return err
	}
	var streamErr atomic.Pointer[error]
	go func() {
		for streamErr.Load() == nil {
			if _, err := video.Sync(ctx, object.Next); err != nil {
				streamErr.Store(&err)
			}
		}
	}()
	var times []float64
	for i := range r.Work.Count {
		if r.Work.Streaming {
			if err := awaitFullQueue(ctx, node.Peers()[0]); err != nil {
				return err
			}
		}
		var got scene
		start := time.Now()
		if _, err := object.Fetch(ctx, node, object.Named(fmt.Sprint(i)), &got); err != nil {
			return err
		}
		times = append(times, float64(time.Since(start))/1e6)
		if !bytes.Equal(got.Data, random(r.Work.Size, byte(i))) {
			return errWrongBytes
		}
	}
	if err := streamErr.Load(); err != nil {
		return errors.Join(errors.New("the stream has ended"), *err)
	}
	return parent.Finish(times)
}

// awaitFullQueue returns once the master has all of the default Limits.Queue waiting for this node.
func awaitFullQueue(ctx context.Context, master *co.Peer) error {
	for tick := time.Tick(10 * time.Millisecond); ; <-tick {
		stats, err := master.Stats(ctx)
		if err != nil || stats.Peers[0].BytesQueued > 64<<20-2*streamFrame {
			return err
		}
	}
}
