// Tiles is a sort-first renderer: an application cuts each frame into tiles,
// and worker processes pull them from a queue and trace their rays.
//
//	go run ./examples/tiles         # writes tiles.png
//	go run ./examples/tiles -kill   # a worker dies mid-frame; the picture is the same
//
// Read this file first. It has the group, the queue and the command; the other
// files are the scene's script, flags, child processes and bookkeeping.
package main

import (
	"context"
	"image"
	"reflect"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

// A Tile is one item of work.
type Tile struct {
	Frame   int
	Scene   object.Version  // the frame's version of the group
	Size    image.Point     // of the whole picture
	Part    image.Rectangle // of this tile
	Samples int
	Fatal   bool // for -kill: the first worker to draw this tile dies with it
}

// Pixels are a finished tile.
type Pixels struct {
	Frame   int
	Part    image.Rectangle
	Attempt int
	RGBA    []byte
}

var deliver = co.NewCommand[Pixels, struct{}]("tiles.deliver")

// application owns the scene and the queue, and has each frame drawn.
func application(ctx context.Context, node *co.Node, o *options, f *film) error {
	deliver.Handle(node, func(_ context.Context, from *co.Peer, p Pixels) (struct{}, error) {
		return struct{}{}, f.add(from.Name(), p)
	})
	var group object.Group
	scene, err := object.Register(node, &group, object.Name("scene"))
	if err != nil {
		return err
	}
	work, err := queue.New[Tile](node, queue.Name("tiles"))
	if err != nil {
		return err
	}

	for frame := 1; frame <= o.frames; frame++ {
		if err := update(&group, membersAt(frame)); err != nil {
			return err
		}
		version, err := scene.Commit(ctx)
		if err != nil {
			return err
		}
		tiles := o.cut(Tile{Frame: frame, Scene: version})
		f.begin(frame, tiles)
		if err := work.Push(ctx, tiles...); err != nil {
			return err
		}
		if err := work.Wait(ctx); err != nil {
			return err
		}
		if err := f.end(); err != nil {
			return err
		}
	}
	return nil
}

// update makes the group hold these members. The next commit sends only what differs.
func update(group *object.Group, want members) error {
	for _, name := range group.Names() {
		if want[name] == nil {
			group.Remove(name)
		}
	}
	for name, value := range want {
		if old := group.Get(name); old != nil {
			reflect.ValueOf(old).Elem().Set(reflect.ValueOf(value).Elem())
		} else if err := group.Add(name, value); err != nil {
			return err
		}
	}
	return nil
}

// worker draws tiles until the application or ctx ends.
func worker(ctx context.Context, node *co.Node, app *co.Peer) error {
	group := object.Group{Factory: newMember}
	scene, err := object.Map(ctx, node, object.Named("scene"), &group)
	if err != nil {
		return err
	}
	work, err := queue.Map[Tile](ctx, node, object.Named("tiles"), queue.Prefetch(2))
	if err != nil {
		return err
	}

	for {
		item, err := work.Next(ctx)
		if err != nil {
			return err
		}
		tile := item.Value
		// A tile can overtake its scene. Sync waits for that version, and moves all members or none.
		if _, err := scene.Sync(ctx, tile.Scene); err != nil {
			return err
		}
		parts := members{}
		for _, name := range group.Names() {
			parts[name] = group.Get(name)
		}
		picture := parts.scene().Draw(tile.Size, tile.Part, tile.Samples)
		if tile.Fatal && item.Attempt == 1 {
			return crash()
		}

		// A Call, and only then Done: when Wait returns, the application has every pixel.
		if _, err := deliver.Call(ctx, app, Pixels{tile.Frame, tile.Part, item.Attempt, picture.Pix}); err != nil {
			return err
		}
		item.Done()
	}
}
