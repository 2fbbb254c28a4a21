// Wall is a display wall: an application moves a model, tile processes each
// draw a part of the picture, and all swap together on a barrier.
//
//	go run ./examples/wall          # writes wall.png
//	go run ./examples/wall -serve   # live, in a browser
//
// Read this file first. It has the objects, the barrier and the command; the
// other files are flags, child processes, launchers, figures and the web page.
package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/examples/internal/mesh"
	"github.com/collage/collage/examples/internal/raster"
	"github.com/collage/collage/object"
)

// Frame tells the tiles what to draw. A commit sends only the fields that changed.
type Frame struct {
	Number  uint64 // the barrier's round in which to show it
	Camera  raster.Camera
	Layout  Layout
	Mesh    object.Ref
	Swap    object.Ref
	App     co.ID // where reports go
	Capture bool  // send the pixels with the report
	Done    bool  // the wall has ended
}

var report = co.NewCommand[Report, struct{}]("wall.report")

// application owns the model, the frame and the barrier, and leads the wall to its end.
func application(ctx context.Context, node *co.Node, model *mesh.Mesh, d *director) error {
	report.Handle(node, func(_ context.Context, from *co.Peer, r Report) (struct{}, error) {
		d.monitor.reported(from.ID(), r)
		return struct{}{}, nil
	})
	shared, err := object.Register(node, model, object.Name("mesh"))
	if err != nil {
		return err
	}
	// Elastic: go on without a tile that is dead, or later than the grace.
	swap, err := barrier.New(node, d.layout.tiles()+1, barrier.Name("swap"), barrier.Elastic(d.grace))
	if err != nil {
		return err
	}
	frame := Frame{Layout: d.layout, Mesh: shared.Ref(), Swap: swap.Ref(), App: node.ID()}
	d.direct(&frame, 1)
	master, err := object.Register(node, &frame, object.Name("frame"))
	if err != nil {
		return err
	}

	for !frame.Done {
		entered := time.Now()
		round, err := swap.Enter(ctx)
		if err != nil {
			return err
		}
		d.monitor.released(round, entered)
		d.direct(&frame, round.Number+1)
		if _, err := master.Commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

// tile shows one part of the wall. If the application is lost it waits for the
// next one: the node keeps redialling, and Map waits for a name.
func tile(ctx context.Context, node *co.Node, index int) error {
	for {
		err := follow(ctx, node, index)
		lost := errors.Is(err, object.ErrMasterGone) || errors.Is(err, object.ErrNotFound) || errors.Is(err, co.ErrPeerLost)
		if !lost || ctx.Err() != nil {
			return err
		}
		log.Printf("%v; waiting for the application", err)
	}
}

// follow draws one application's frames until it ends the wall or is lost.
func follow(ctx context.Context, node *co.Node, index int) error {
	var frame Frame
	replica, err := object.Map(ctx, node, object.Named("frame"), &frame)
	if err != nil {
		return err
	}
	defer replica.Close()
	var model mesh.Mesh
	if _, err := object.Fetch(ctx, node, frame.Mesh, &model); err != nil {
		return err
	}
	swap, err := barrier.Map(ctx, node, frame.Swap)
	if err != nil {
		return err
	}
	defer swap.Close()
	app, err := node.ConnectID(ctx, frame.App)
	if err != nil {
		return err
	}
	screen, err := frame.Layout.renderer(index)
	if err != nil {
		return err
	}

	for !frame.Done {
		picture := screen.Draw(&model, frame.Camera)
		entered := time.Now()
		round, err := swap.Enter(ctx)
		if err == nil {
			// A tile with a display would swap its buffers here.
			err = report.Send(ctx, newReport(index, &frame, picture, round, entered), app)
		}
		if err != nil {
			// The application may have gone because it was done: see what it said last.
			_, _ = replica.Sync(ctx, object.Head)
		} else {
			err = advance(ctx, replica, &frame, round.Number)
		}
		if err != nil && !frame.Done {
			return err
		}
	}
	return nil
}

// advance syncs to the frame after a round: more than one version only for a
// tile that joined late or fell behind.
func advance(ctx context.Context, replica *object.Replica, frame *Frame, round uint64) (err error) {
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
