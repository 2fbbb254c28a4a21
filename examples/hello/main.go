// Hello shares a Go value between two nodes. They are in one process here, and
// the calls are the same on two hosts.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

type Scene struct{ Title string }

func main() {
	ctx := context.Background()

	// One node owns the value.
	app := must(co.Start(ctx, co.Config{}))
	defer app.Close()
	scene := Scene{Title: "hello"}
	master := must(object.Register(app, &scene, object.Name("scene")))

	// Another joins it, and maps a replica by name.
	tile := must(co.Start(ctx, co.Config{Join: []string{app.Addr()}}))
	defer tile.Close()
	var seen Scene
	replica := must(object.Map(ctx, tile, object.Named("scene"), &seen))
	fmt.Println(replica.Version(), seen.Title)

	// Commit sends what changed, and Sync applies it.
	scene.Title = "hello, wall"
	version := must(master.Commit(ctx))
	must(replica.Sync(ctx, version))
	fmt.Println(replica.Version(), seen.Title)
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
