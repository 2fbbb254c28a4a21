package barrier_test

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"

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

// Two nodes find the slower one's drawing time, in the round that they need anyway.
func ExampleGather() {
	ctx := context.Background()
	app := must(co.Start(ctx, co.Config{}))
	defer app.Close()
	tile := must(co.Start(ctx, co.Config{Join: []string{app.Addr()}}))
	defer tile.Close()
	swap := must(barrier.New(app, 2, barrier.Name("swap")))

	var both sync.WaitGroup
	for b, took := range map[*barrier.Barrier]time.Duration{
		swap: 9 * time.Millisecond,
		must(barrier.Map(ctx, tile, object.Named("swap"))): 14 * time.Millisecond,
	} {
		both.Go(func() {
			_, times, err := barrier.Gather(ctx, b, took)
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println("the slowest took", max(times[0].Value, times[1].Value))
		})
	}
	both.Wait()
	// Output:
	// the slowest took 14ms
	// the slowest took 14ms
}

func ExampleBarrier_Status() {
	ctx := context.Background()
	app := must(co.Start(ctx, co.Config{Name: "app"}))
	defer app.Close()
	tile := must(co.Start(ctx, co.Config{Name: "left", Join: []string{app.Addr()}}))
	defer tile.Close()
	swap := must(barrier.New(app, 1))
	must(must(barrier.Map(ctx, tile, swap.Ref())).Enter(ctx))

	status := must(swap.Status(ctx))
	fmt.Println("round 1 began with", status.History[0].Arrivals[0].Name)
	fmt.Println("round", status.Round, "lacks", status.Missing[0].Name)
	// Output:
	// round 1 began with left
	// round 2 lacks left
}

// A tool looks at another node's barriers.
func ExampleListPeer() {
	ctx := context.Background()
	app := must(co.Start(ctx, co.Config{}))
	defer app.Close()
	must(barrier.New(app, 4, barrier.Name("swap")))

	tool := must(co.Start(ctx, co.Config{}))
	defer tool.Close()
	for _, s := range must(barrier.ListPeer(ctx, must(tool.Connect(ctx, app.Addr())))) {
		fmt.Println(s.Ref.Name, "has", len(s.Waiting), "of", s.Height)
	}
	// Output: swap has 0 of 4
}

// The application owns the barrier, and a node beside the tiles counts the entries.
func ExampleTrackOn() {
	ctx := context.Background()
	keeper := must(co.Start(ctx, co.Config{}))
	defer keeper.Close()
	app := must(co.Start(ctx, co.Config{}))
	defer app.Close()
	must(barrier.New(app, 1, barrier.Name("swap"), barrier.TrackOn(must(app.Connect(ctx, keeper.Addr())))))

	tile := must(co.Start(ctx, co.Config{Join: []string{app.Addr()}}))
	defer tile.Close()
	swap := must(barrier.Map(ctx, tile, object.Named("swap")))
	fmt.Println("round", must(swap.Enter(ctx)).Number)
	fmt.Println("the keeper tracks", must(barrier.List(ctx, keeper))[0].Ref.Name)
	// Output:
	// round 1
	// the keeper tracks swap
}
