// Wall is a display wall: an application moves a model, tile processes each
// draw a part of the picture, and all swap together on a barrier.
//
//	go run ./examples/wall                   # writes wall.png
//	go run ./examples/wall -serve            # live, in a browser
//	go run ./examples/wall -serve -standby   # kill the application, and the wall goes on
//
// Read this file first. It has the objects, the barrier and both loops. Then standby.go
// has the failover; the other files are flags, child processes, launchers, figures and the web page.
package main

import (
	"cmp"
	"context"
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
	Pace    Pace // for a standby to go on with
	Mesh    object.Ref
	Swap    object.Ref // for tiles of the first release; others follow its name
	App     co.ID      // where reports go
	Capture bool       // send the pixels with the report
	Done    bool       // the wall has ended
}

// An application owns the model, the frame and the barrier.
type application struct {
	frame        Frame
	mesh, frames *object.Master
	swap         *barrier.Barrier
}

// register starts a wall. The epoch ranks this application against others.
func (a *application) register(node *co.Node, model *mesh.Mesh, d *director, epoch uint64) (err error) {
	if a.mesh, err = object.Register(node, model, object.Name("mesh"), object.Epoch(epoch)); err != nil {
		return err
	}
	// Elastic: go on without a tile that is dead, or later than the grace.
	a.swap, err = barrier.New(node, d.layout.tiles()+1, barrier.Name("swap"), barrier.Epoch(epoch),
		barrier.Elastic(d.grace), barrier.StartWithin(d.start))
	if err != nil {
		return err
	}
	a.frame = Frame{Layout: d.layout, Pace: d.pace, Mesh: a.mesh.Ref(), Swap: a.swap.Ref(), App: node.ID()}
	d.direct(&a.frame, 1)
	a.frames, err = object.Register(node, &a.frame, object.Name("frame"), object.Epoch(epoch))
	return err
}

// lead shows frames until the wall ends, or until another application takes over.
func (a *application) lead(ctx context.Context, d *director) error {
	for !a.frame.Done {
		entered := time.Now()
		round, err := a.swap.Show(ctx, a.frames)
		if err != nil {
			return err
		}
		d.takeChanges(ctx, a.frames, &a.frame)
		d.advance(&a.frame, round, entered)
		if _, err := a.frames.Commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

// show draws one tile's part of each frame. With the options to follow, it outlives the application.
func show(ctx context.Context, s *screen, frameOptions []object.MapOption, swapOptions []barrier.MapOption) error {
	var frame Frame
	replica, err := object.Map(ctx, s.node, object.Named("frame"), &frame, frameOptions...)
	if err != nil {
		return err
	}
	defer replica.Close()
	swap, err := barrier.Map(ctx, s.node, object.Named("swap"), swapOptions...)
	if err != nil {
		return err
	}
	defer swap.Close()

	frames := barrier.NewFrameLock(swap, replica)
	frames.NoSignal = func() { log.Print("no signal; waiting for the application") }
	for frames.Next(ctx) && !frame.Done && s.draw(ctx, &frame) {
		if round, ok := frames.Swap(ctx); ok {
			s.report(ctx, &frame, round) // a tile with a display would swap its buffers here
		}
	}
	return cmp.Or(s.err, frames.Err())
}
