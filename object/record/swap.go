package record

import (
	"cmp"
	"context"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

const (
	// rigidGrace makes a barrier elastic that was not, since a replay may have fewer tiles.
	rigidGrace = 2 * time.Second
	startTime  = 5 * time.Second
)

// A swap shows each frame on the recorded barrier. A nil one does nothing.
type swap struct {
	barrier *barrier.Barrier
	used    bool // by a tile, now or earlier
	shown   object.Ref
	done    chan error // nil unless a frame is being shown
}

func newSwap(n *co.Node, b Barrier, epoch uint64) (*swap, error) {
	made, err := barrier.New(n, b.Height, barrier.Name(b.Name), barrier.Epoch(epoch),
		barrier.Elastic(cmp.Or(b.Grace, rigidGrace)), barrier.StartWithin(startTime))
	if err != nil {
		return nil, err
	}
	return &swap{barrier: made}, nil
}

// show begins to show the master's version, unless it has.
func (s *swap) show(ctx context.Context, frames *object.Master) {
	if s == nil || frames == nil || s.done != nil || s.shown == frames.Ref() {
		return
	}
	if !s.used {
		status, _ := s.barrier.Status(ctx) // a failure shows in what follows
		if s.used = len(status.Waiting)+len(status.Idle) > 0; !s.used {
			return
		}
	}
	done := make(chan error, 1)
	s.shown, s.done = frames.Ref(), done
	go func() {
		_, err := s.barrier.Show(context.WithoutCancel(ctx), frames) // close ends it
		done <- err
	}()
}

func (s *swap) await(ctx context.Context) error {
	if s == nil || s.done == nil {
		return nil
	}
	select {
	case err := <-s.done:
		s.done = nil
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *swap) close() {
	if s != nil {
		_ = s.barrier.Close()
		_ = s.await(context.Background())
	}
}
