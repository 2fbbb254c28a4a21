package main

import (
	"context"
	"fmt"
	"image"
	"image/draw"
	"iter"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

// A Part is one tile's share of a frame.
type Part struct {
	Frame   int // makes a version of a frame that equals the last
	Picture *image.RGBA
}

// play shows each frame of a video, with one area of it on each tile.
func play(ctx context.Context, node *co.Node, areas []image.Rectangle, video iter.Seq[image.Image]) error {
	var all object.Group
	parts := make([]Part, len(areas))
	for i, area := range areas {
		parts[i].Picture = image.NewRGBA(area)
		if err := all.Add(fmt.Sprint("tile-", i), &parts[i]); err != nil {
			return err
		}
	}
	master, err := object.Register(node, &all, object.Name("video"))
	if err != nil {
		return err
	}
	swap, err := barrier.New(node, len(areas)+1, barrier.Name("swap"), barrier.Elastic(time.Second))
	if err != nil {
		return err
	}
	for frame := range video {
		for i, area := range areas {
			parts[i].Frame++
			draw.Draw(parts[i].Picture, area, frame, area.Min, draw.Src)
		}
		if _, err := master.Commit(ctx); err != nil {
			return err
		}
		if _, err := swap.Show(ctx, master); err != nil {
			return err
		}
	}
	return nil
}

// tile gets only its own part of each frame.
func tile(ctx context.Context, node *co.Node, index int, upload func(*Part), present func()) error {
	var mine object.Group
	var part Part
	if err := mine.Add(fmt.Sprint("tile-", index), &part); err != nil {
		return err
	}
	replica, err := object.Map(ctx, node, object.Named("video"), &mine, object.Follow())
	if err != nil {
		return err
	}
	swap, err := barrier.Map(ctx, node, object.Named("swap"), barrier.Follow())
	if err != nil {
		return err
	}
	frames := barrier.NewFrameLock(swap, replica)
	for frames.Next(ctx) {
		upload(&part)
		if _, ok := frames.Swap(ctx); ok {
			present()
		}
	}
	return frames.Err()
}
