package object_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/collage/collage/object"
)

func ExampleGroup() {
	ctx := context.Background()
	app, tile, stop := pair(ctx)
	defer stop()

	var scene object.Group
	camera := Camera{Zoom: 1}
	check(scene.Add("camera", &camera))
	check(scene.Add("notes", new("for the editor only")))
	master := must(object.Register(app, &scene))

	// The tile takes the camera, and each mesh that appears.
	var view Camera
	seen := object.Group{Factory: func(name string) any {
		if strings.HasPrefix(name, "mesh/") {
			return new([]float32)
		}
		return nil
	}}
	check(seen.Add("camera", &view))
	replica := must(object.Map(ctx, tile, master.Ref(), &seen))
	fmt.Println(seen.Names(), view.Zoom)

	camera.Zoom = 2
	check(scene.Add("mesh/floor", &[]float32{0, 1, 2}))
	must(replica.Sync(ctx, must(master.Commit(ctx))))
	fmt.Println(seen.Names(), view.Zoom, *seen.Get("mesh/floor").(*[]float32))
	// Output:
	// [camera] 1
	// [camera mesh/floor] 2 [0 1 2]
}
