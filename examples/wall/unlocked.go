package main

import (
	"context"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/object"
)

// showUnlocked is show for an application of the first release, whose barrier has no frame lock.
// The tile keeps in step by itself: after round n it syncs to frame n+1.
func showUnlocked(ctx context.Context, s *screen) error {
	var frame Frame
	replica, err := object.Map(ctx, s.node, object.Named("frame"), &frame)
	if err != nil {
		return err
	}
	defer replica.Close()
	swap, err := barrier.Map(ctx, s.node, object.Named("swap"))
	if err != nil {
		return err
	}
	defer swap.Close()

	for !frame.Done && s.draw(ctx, &frame) {
		round, err := swap.Enter(ctx)
		if err == nil {
			s.report(ctx, &frame, round)
			err = syncPast(ctx, replica, &frame, round.Number)
		} else {
			// The application may have gone because it was done: see what it said last.
			_, _ = replica.Sync(ctx, object.Head)
		}
		if err != nil && !frame.Done {
			return err
		}
	}
	return s.err
}

func syncPast(ctx context.Context, replica *object.Replica, frame *Frame, round uint64) (err error) {
	// If it was the application that missed the round, it now waits at the
	// barrier and no frame comes. Showing this one again sets it free.
	wait, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for err == nil && frame.Number <= round && !frame.Done {
		_, err = replica.Sync(wait, object.Next)
	}
	if wait.Err() != nil {
		return ctx.Err()
	}
	return err
}
