package queue_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

// One worker quits in the middle of a tile, and another finishes the frame.
// Each worker is usually a process.
func Example() {
	type Tile struct{ X, Y int }
	ctx := context.Background()
	app := must(co.Start(ctx, co.Config{}))
	defer app.Close()
	tiles := must(queue.New[Tile](app, queue.Name("tiles")))
	if err := tiles.Push(ctx, Tile{0, 0}, Tile{64, 0}, Tile{0, 64}); err != nil {
		log.Fatal(err)
	}

	quitter := must(queue.Map[Tile](ctx, app, tiles.Ref(), queue.Prefetch(0)))
	must(quitter.Pop(ctx))
	quitter.Close()

	node := must(co.Start(ctx, co.Config{Join: []string{app.Addr()}}))
	defer node.Close()
	work := must(queue.Map[Tile](ctx, node, object.Named("tiles")))
	for range 3 {
		item := must(work.Next(ctx))
		fmt.Println("tile", item.Value, "attempt", item.Attempt)
		item.Done()
	}
	fmt.Println("frame:", tiles.Wait(ctx))
	_, err := work.Pop(ctx)
	fmt.Println("empty:", errors.Is(err, queue.ErrEmpty))
	// Unordered output:
	// tile {0 0} attempt 2
	// tile {64 0} attempt 1
	// tile {0 64} attempt 1
	// frame: <nil>
	// empty: true
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
