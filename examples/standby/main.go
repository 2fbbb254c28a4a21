// Standby is the smallest application that has a standby. It closes the leader's node, and the tile goes on.
//
// standby.go has the application and the tile. This file runs them in one process.
package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/elect"
	"github.com/collage/collage/examples/internal/demo"
)

func main() {
	cluster := demo.New()
	defer cluster.Close()
	ctx := cluster.Context
	voters := []string{"tile", "app", "standby"}
	join := func(name string) (*co.Node, *elect.Election) {
		node := cluster.Node(name)
		return node, demo.Must(elect.Join(ctx, node, "wall", voters...))
	}
	ready := make(chan struct{}, 1)
	startApplication := func(name string) *co.Node {
		node, election := join(name)
		cluster.Go(func(ctx context.Context) error {
			return application(ctx, node, election, 1, func() { ready <- struct{}{} })
		})
		return node
	}

	screen, _ := join("tile")
	shown := make(chan int)
	cluster.Go(func(ctx context.Context) error {
		return tile(ctx, screen, func(s *Scene) {
			select {
			case shown <- s.Frame:
			case <-ctx.Done():
			}
		})
	})
	leader := startApplication("app")
	frames := []int{<-shown}
	fmt.Println("the tile shows frames from app")

	startApplication("standby")
	for len(ready) == 0 {
		frames = append(frames, <-shown)
	}
	demo.Check(leader.Close())
	fmt.Println("app has gone")

	for range 100 {
		frames = append(frames, <-shown)
	}
	fmt.Println("the tile has shown 100 more frames, and has never gone back:", slices.IsSorted(frames) && frames[len(frames)-1] > frames[len(frames)-100])
}
