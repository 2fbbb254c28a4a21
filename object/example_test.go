package object_test

import (
	"context"
	"fmt"
	"log"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

type Camera struct {
	Position [3]float32
	Zoom     float32
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// pair starts two connected nodes. In a real program each is in a process of its own.
func pair(ctx context.Context) (app, tile *co.Node, stop func()) {
	app, err := co.Start(ctx, co.Config{Name: "app"})
	check(err)
	tile, err = co.Start(ctx, co.Config{Name: "tile", Join: []string{app.Addr()}})
	check(err)
	return app, tile, func() { check(tile.Close()); check(app.Close()) }
}

func Example() {
	ctx := context.Background()
	app, tile, stop := pair(ctx)
	defer stop()

	camera := Camera{Zoom: 1}
	master, err := object.Register(app, &camera, object.Name("camera"))
	check(err)

	var seen Camera
	replica, err := object.Map(ctx, tile, object.Named("camera"), &seen)
	check(err)
	fmt.Println(replica.Version(), seen)

	camera.Zoom = 2
	version, err := master.Commit(ctx)
	check(err)
	_, err = replica.Sync(ctx, version)
	check(err)
	fmt.Println(replica.Version(), seen)
	// Output:
	// 1 {[0 0 0] 1}
	// 2 {[0 0 0] 2}
}
