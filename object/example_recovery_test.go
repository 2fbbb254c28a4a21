package object_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

// follow draws each version of the camera, whichever master has it.
func follow(ctx context.Context, node *co.Node, draw func(Camera)) error {
	for {
		var camera Camera
		replica, err := object.Map(ctx, node, object.Named("camera"), &camera) // waits for a master
		if err != nil {
			return err
		}
		for err == nil {
			draw(camera)
			_, err = replica.Sync(ctx, object.Next)
		}
		_ = replica.Close()
		if !errors.Is(err, object.ErrMasterGone) {
			return err
		}
	}
}

// A tile outlives its application: the node dials its Join addresses again, and the tile maps again.
func Example_recovery() {
	ctx, stop := context.WithCancel(context.Background())
	const address = "pipe://recovery"
	drawn, ended := make(chan Camera), make(chan error)
	go func() {
		tile := must(co.Start(ctx, co.Config{Join: []string{address}}))
		err := follow(ctx, tile, func(c Camera) { drawn <- c })
		check(tile.Close())
		ended <- err
	}()

	for life := range 2 {
		app := must(co.Start(ctx, co.Config{Listen: []string{address}}))
		must(object.Register(app, &Camera{Zoom: float32(1 + life)}, object.Name("camera")))
		fmt.Println("zoom", (<-drawn).Zoom)
		check(app.Close())
	}
	stop()
	fmt.Println(errors.Is(<-ended, context.Canceled))
	// Output:
	// zoom 1
	// zoom 2
	// true
}
