package main

import (
	"context"
	"errors"
	"math"
	"sync"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

// A View tells the renderers what to draw.
type View struct{ Frame int }

// A Layer is one renderer's picture of its share of the model.
type Layer struct {
	Frame  int
	Colour []uint32
	Depth  []float32
}

var deliver = co.NewCommand[Layer, struct{}]("deliver")

// renderer draws a layer for each view. It has delivered the layer when it enters the barrier.
func renderer(ctx context.Context, frames *barrier.FrameLock, view *View, compositor *co.Peer, draw func(View) Layer) error {
	for frames.Next(ctx) {
		if _, err := deliver.Call(ctx, compositor, draw(*view)); err != nil {
			return err
		}
		frames.Swap(ctx)
	}
	return frames.Err()
}

// A canvas keeps the nearest pixel of all layers of one frame.
type canvas struct {
	mu sync.Mutex // since calls run side by side
	Layer
}

func (c *canvas) merge(_ context.Context, _ *co.Peer, l Layer) (none struct{}, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(l.Colour) != len(c.Colour) || len(l.Depth) != len(c.Depth) {
		return none, errors.New("the layer has another size than the canvas")
	}
	for i, depth := range l.Depth {
		if l.Frame == c.Frame && depth < c.Depth[i] {
			c.Colour[i], c.Depth[i] = l.Colour[i], depth
		}
	}
	return none, nil
}

// reset passes the canvas to use, which sees no layer arrive, and then empties it for a frame.
func (c *canvas) reset(frame int, use func(*Layer)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use(&c.Layer)
	c.Frame = frame
	for i := range c.Depth {
		c.Colour[i], c.Depth[i] = 0, math.MaxFloat32
	}
}

// compositor presents so many frames. When Show returns, all layers of the frame have been merged.
func compositor(ctx context.Context, node *co.Node, swap *barrier.Barrier, c *canvas, count int, present func(*Layer)) error {
	deliver.Handle(node, c.merge, co.ReuseSlices())
	var view View
	master, err := object.Register(node, &view, object.Name("view"))
	for err == nil && view.Frame < count {
		if _, err = swap.Show(ctx, master); err == nil {
			view.Frame++
			c.reset(view.Frame, present)
			_, err = master.Commit(ctx)
		}
	}
	return err
}
