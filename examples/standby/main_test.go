package main

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/co/elect"
	"github.com/collage/collage/object"
)

func Example() {
	main()
	// Output:
	// the tile shows frames from app
	// app has gone
	// the tile has shown 100 more frames, and has never gone back: true
}

// An application whose term has ended goes on, and the next one is elected at once.
func TestTheSceneOutlivesAnElectionThatComesFirst(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	old, err1 := object.Register(nodes[0], &Scene{Frame: 500}, object.Name("scene"))
	election, err2 := elect.Join(t.Context(), nodes[1], "wall", "node1")
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	if _, err := election.Lead(t.Context()); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = application(ctx, nodes[1], election, 0, func() {}) })
	select {
	case <-old.Changed(): // it is superseded
	case <-ctx.Done():
	}
	var scene Scene
	if _, err := object.Fetch(ctx, nodes[0], object.Named("scene"), &scene); err != nil || scene.Frame < 500 {
		t.Errorf("the scene is at frame %d: %v", scene.Frame, err)
	}
}
