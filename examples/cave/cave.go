// Cave shows a scene graph on three walls, as a tracked viewer sees it.
//
// The application shares its scene as it is written: with parents, shared meshes, and materials behind an
// interface. Each wall keeps a copy of each mesh, as a GPU would, and updates it from the replica's changes.
// A tracker process gives the head's pose at 120 Hz. This file has all calls of the library.
package main

import (
	"context"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func init() {
	object.RegisterType[*Matte]("matte")
	object.RegisterType[*Glossy]("glossy")
}

// finish takes a wall's last picture to the application.
var finish = co.NewCommand[result, struct{}]("finish")

func application(ctx context.Context, node *co.Node, o *options) (*Scene, []result, error) {
	finished := make(chan result, len(walls))
	finish.Handle(node, func(_ context.Context, _ *co.Peer, r result) (struct{}, error) {
		finished <- r
		return struct{}{}, nil
	})
	swap, err := barrier.New(node, len(walls)+1, barrier.Name("swap"))
	if err != nil {
		return nil, nil, err
	}
	var pose Pose
	head, err := object.Map(ctx, node, object.Named("head"), &pose)
	if err != nil {
		return nil, nil, err
	}
	scene := newScene(o.frames, pose)
	master, err := object.Register(node, scene, object.Name("scene"), object.Graph())
	if err != nil {
		return nil, nil, err
	}
	for clock := time.Tick(time.Second / 60); ; <-clock {
		if _, err := swap.Enter(ctx); err != nil {
			return nil, nil, err
		}
		if scene.Frame == scene.Frames {
			results, err := gather(ctx, finished)
			return scene, results, err
		}
		if _, err := head.Sync(ctx, object.Head); err != nil {
			return nil, nil, err
		}
		scene.advance(pose) // the pose goes with the scene, so that all walls draw the same one
		if _, err := master.Commit(ctx); err != nil {
			return nil, nil, err
		}
	}
}

func renderer(ctx context.Context, node *co.Node, o *options) error {
	var scene Scene
	replica, err := object.Map(ctx, node, object.Named("scene"), &scene, object.TrackChanges(), object.Strict())
	if err != nil {
		return err
	}
	swap, err := barrier.Map(ctx, node, object.Named("swap"))
	if err != nil {
		return err
	}
	gpu, screen := new(gpu), newScreen(walls[o.wall], o.size)
	for {
		for change := range replica.Changes() {
			if mesh, ok := change.Pointer.(*Mesh); ok {
				gpu.update(mesh, change)
			}
		}
		picture := screen.draw(&scene)
		if _, err := swap.Enter(ctx); err != nil {
			return err
		}
		if scene.Frame == scene.Frames {
			_, err := finish.Call(ctx, node.Peers()[0], result{o.wall, picture, gpu.usage})
			return err
		}
		if _, err := replica.Sync(ctx, object.Next); err != nil {
			return err
		}
	}
}

// tracker runs until the application has gone.
func tracker(ctx context.Context, node *co.Node, _ *options) error {
	pose := poseAt(0)
	master, err := object.Register(node, &pose, object.Name("head"))
	for clock := time.Tick(time.Second / sampleRate); err == nil && len(node.Peers()) > 0; <-clock {
		pose = poseAt(pose.Sample + 1)
		_, err = master.Commit(ctx)
	}
	return err
}
