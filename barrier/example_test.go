package barrier_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

// An application and two tiles swap three frames together. Each tile is usually a process.
func Example() {
	ctx := context.Background()
	app := must(co.Start(ctx, co.Config{}))
	swap := must(barrier.New(app, 3, barrier.Name("swap")))

	var tiles sync.WaitGroup
	for range 2 {
		tiles.Go(func() {
			node := must(co.Start(ctx, co.Config{Join: []string{app.Addr()}}))
			defer node.Close()
			swap := must(barrier.Map(ctx, node, object.Named("swap")))
			for range 3 {
				must(swap.Enter(ctx)) // between drawing and presenting
			}
		})
	}
	for range 3 {
		round := must(swap.Enter(ctx))
		fmt.Println("round", round.Number, "released", round.Entered)
	}
	tiles.Wait()
	app.Close()
	// Output:
	// round 1 released 3
	// round 2 released 3
	// round 3 released 3
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
