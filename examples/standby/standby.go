package main

import (
	"context"
	"errors"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/elect"
	"github.com/collage/collage/object"
)

// A Scene is all of the application's state, since a standby has nothing else to go on from.
type Scene struct{ Frame int }

// application stands by until it is elected. It then leads until another application is, which is ErrSuperseded.
// It calls ready when it has a copy to take over with.
func application(ctx context.Context, node *co.Node, election *elect.Election, tiles int, ready func()) error {
	var scene Scene
	var swap *barrier.Barrier
	var replica *object.Replica
	term, err := election.StandBy(ctx, func(ctx context.Context) (err error) {
		if swap, err = barrier.Map(ctx, node, object.Named("swap"), barrier.Standby()); err != nil {
			return err
		}
		if replica, err = object.Map(ctx, node, object.Named("scene"), &scene, object.Standby()); err != nil {
			return err
		}
		ready()
		for err == nil {
			_, err = replica.Sync(ctx, object.Next)
		}
		return err
	})
	if err == nil && replica == nil {
		// This node was elected before it had the scene. An earlier leader may still be running, with the only copy.
		var ref object.Ref
		if ref, err = object.Find(ctx, node, "scene"); err == nil {
			replica, err = object.Map(ctx, node, ref, &scene, object.Standby())
		}
	}
	if term == nil || err != nil && !errors.Is(err, object.ErrNotFound) {
		return err
	}

	// Promote each copy. The very first leader has none, and makes the originals.
	var master *object.Master
	var swapErr error
	if swap != nil {
		swapErr = swap.Promote(ctx, term.Epoch())
	} else {
		swap, swapErr = barrier.New(node, tiles+1, barrier.Name("swap"), barrier.Epoch(term.Epoch()), barrier.Elastic(time.Second))
	}
	if replica != nil {
		master, err = replica.Promote(ctx, term.Epoch())
	} else {
		scene = Scene{Frame: 1} // build the first scene here
		master, err = object.Register(node, &scene, object.Name("scene"), object.Epoch(term.Epoch()))
	}

	for err = errors.Join(swapErr, err); err == nil; {
		if _, err = swap.Show(ctx, master); err == nil {
			scene.Frame++
			_, err = master.Commit(ctx)
		}
	}
	return err
}

// tile shows each frame, whichever application makes it.
func tile(ctx context.Context, node *co.Node, present func(*Scene)) error {
	var scene Scene
	replica, err := object.Map(ctx, node, object.Named("scene"), &scene, object.Follow())
	if err != nil {
		return err
	}
	swap, err := barrier.Map(ctx, node, object.Named("swap"), barrier.Follow())
	if err != nil {
		return err
	}
	frames := barrier.NewFrameLock(swap, replica)
	for frames.Next(ctx) {
		if _, ok := frames.Swap(ctx); ok {
			present(&scene)
		}
	}
	return frames.Err()
}
