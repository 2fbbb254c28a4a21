package object_test

import (
	"context"
	"fmt"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func ExampleStatic() {
	ctx := context.Background()
	app, tile, stop := pair(ctx)
	defer stop()

	layout := []string{"left", "right"}
	must(object.Register(app, &layout, object.Name("layout"), object.Static()))

	var seen []string
	must(object.Fetch(ctx, tile, object.Named("layout"), &seen))
	fmt.Println(seen)
	// Output: [left right]
}

func ExampleSnapshots() {
	ctx := context.Background()
	app, tile, stop := pair(ctx)
	defer stop()

	video := []byte{0, 0, 0}
	master := must(object.Register(app, &video, object.Snapshots()))
	var seen []byte
	replica := must(object.Map(ctx, tile, master.Ref(), &seen))

	copy(video, []byte{7, 8, 9})
	must(replica.Sync(ctx, must(master.Commit(ctx))))
	fmt.Printf("%d\n", seen)
	// Output: [7 8 9]
}

func ExampleOnly() {
	ctx := context.Background()
	app, tile, stop := pair(ctx)
	defer stop()

	var terrain, seen struct {
		Name    string
		Heights []float32
	}
	terrain.Heights = make([]float32, 1_000_000)
	master := must(object.Register(app, &terrain))
	replica := must(object.Map(ctx, tile, master.Ref(), &seen))

	// This commit reads a name and one height, not the million.
	terrain.Name, terrain.Heights[500] = "dunes", 3
	version := must(master.Commit(ctx, object.Only("Name"), object.OnlyRange("Heights", 500, 501)))
	must(replica.Sync(ctx, version))
	fmt.Println(seen.Name, seen.Heights[500])
	// Output: dunes 3
}

// A Journal only grows, so its change is what follows the last Pack.
type Journal struct {
	Text   []byte
	packed int
}

func (j *Journal) Pack() ([]byte, error) {
	change := j.Text[j.packed:]
	j.packed = len(j.Text)
	return change, nil
}

func (j *Journal) Unpack(change []byte) error {
	j.Text = append(j.Text, change...)
	return nil
}

func ExamplePacker() {
	ctx := context.Background()
	app, tile, stop := pair(ctx)
	defer stop()

	var journal, seen Journal
	master := must(object.Register(app, &journal))
	replica := must(object.Map(ctx, tile, master.Ref(), &seen))

	journal.Text = append(journal.Text, "started"...)
	must(replica.Sync(ctx, must(master.Commit(ctx))))
	fmt.Printf("%s\n", seen.Text)
	// Output: started
}

func ExampleKeepFrames() {
	ctx := context.Background()
	app, tile, stop := pair(ctx)
	defer stop()

	// The application runs up to two frames ahead of the tiles.
	var camera, seen Camera
	master := must(object.Register(app, &camera, object.KeepFrames(2)))
	for frame := uint64(1); frame <= 10; frame++ {
		camera.Zoom = float32(frame)
		must(master.Commit(ctx, object.Frame(frame)))
	}
	must(object.Fetch(ctx, tile, master.Ref().At(object.Oldest), &seen))
	fmt.Println(seen.Zoom)
	// Output: 8
}

func ExampleHeld() {
	ctx := context.Background()
	app, tile, stop := pair(ctx)
	defer stop()

	camera, seen := Camera{Zoom: 1}, Camera{}
	master := must(object.Register(app, &camera, object.Keep(4)))
	fetched := master.Ref().At(must(object.Fetch(ctx, tile, master.Ref(), &seen)))
	camera.Zoom = 2
	must(master.Commit(ctx))

	replica := must(object.Map(ctx, tile, fetched, &seen, object.Held()))
	fmt.Println(must(replica.Sync(ctx, object.Next)), seen.Zoom)
	// Output: 2 2
}

func ExampleLatest() {
	ctx := context.Background()
	app, monitor, stop := pair(ctx)
	defer stop()

	var camera, seen Camera
	master := must(object.Register(app, &camera))
	replica := must(object.Map(ctx, monitor, master.Ref(), &seen, object.Latest()))
	for range 100 {
		camera.Zoom++
		must(master.Commit(ctx))
	}
	fmt.Println(must(replica.Sync(ctx, object.Next)), seen.Zoom)
	// Output: 101 100
}

func ExampleWritable() {
	ctx := context.Background()
	app, tablet, stop := pair(ctx)
	defer stop()

	var camera, seen Camera
	master := must(object.Register(app, &camera))
	replica := must(object.Map(ctx, tablet, master.Ref(), &seen, object.Writable()))

	seen.Zoom = 50
	check(replica.Commit(ctx))

	must(master.Sync(ctx, object.Next))
	camera.Zoom = min(camera.Zoom, 10) // the master has the last word
	must(replica.Sync(ctx, must(master.Commit(ctx))))
	fmt.Println(seen.Zoom)
	// Output: 10
}

func ExampleMapAll() {
	ctx := context.Background()
	app, tile, stop := pair(ctx)
	defer stop()

	seen := make([]Camera, 1000)
	var requests []object.Request
	for i := range seen {
		master := must(object.Register(app, &Camera{Zoom: float32(i)}))
		requests = append(requests, object.Request{Ref: master.Ref(), Into: &seen[i]})
	}
	replicas := must(object.MapAll(ctx, tile, requests))
	fmt.Println(len(replicas), seen[999].Zoom)
	// Output: 1000 999
}

func ExampleMaster_Push() {
	ctx := context.Background()
	app, tile, stop := pair(ctx)
	defer stop()

	zooms := make(chan float32)
	object.HandlePush(tile, "cameras", func(_ context.Context, p object.Pushed) error {
		var camera Camera
		err := p.Decode(&camera)
		zooms <- camera.Zoom
		return err
	})
	check(must(object.Register(app, &Camera{Zoom: 4})).Push(ctx, "cameras", app.Peers()...))
	fmt.Println(<-zooms)
	// Output: 4
}

func ExampleMaster_Preload() {
	ctx := context.Background()
	app, tile, stop := pair(ctx)
	defer stop()

	texture := make([]byte, 1<<20)
	master := must(object.Register(app, &texture))
	check(master.Preload(ctx, app.Peers()...)) // while the tiles are still starting

	var seen []byte
	must(object.Map(ctx, tile, master.Ref(), &seen))
	fmt.Println(len(seen))
	// Output: 1048576
}

func ExampleCommand() {
	ctx := context.Background()
	app, tile, stop := pair(ctx)
	defer stop()
	pick := object.NewCommand[[2]int, string]("pick")

	master := must(object.Register(app, &Camera{}))
	pick.Handle(master, func(_ context.Context, from *co.Peer, pixel [2]int) (string, error) {
		return fmt.Sprint(from.Name(), " picked ", pixel), nil
	})

	replica := must(object.Map(ctx, tile, master.Ref(), &Camera{}))
	fmt.Println(must(pick.Call(ctx, replica, [2]int{3, 4})))
	// Output: tile picked [3 4]
}

func ExampleList() {
	ctx := context.Background()
	app, tile, stop := pair(ctx)
	defer stop()

	var camera Camera
	master := must(object.Register(app, &camera, object.Name("camera")))
	must(object.Map(ctx, tile, master.Ref(), &Camera{}))
	camera.Zoom++
	must(master.Commit(ctx))

	for _, info := range must(object.List(ctx, app)) {
		for _, r := range info.Replicas {
			fmt.Println(info.Ref.Name, "on", r.Name, "lags by", r.Lag)
		}
	}
	// Output: camera on tile lags by 1
}
