package co_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/collage/collage/co"
)

func Example() {
	ctx := context.Background()
	type size struct{ Width, Height int }
	area := co.NewCommand[size, int]("area")

	server, err := co.Start(ctx, co.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	area.Handle(server, func(_ context.Context, from *co.Peer, s size) (int, error) {
		if s.Width < 0 || s.Height < 0 {
			return 0, fmt.Errorf("%s sent a negative size", from.Name())
		}
		return s.Width * s.Height, nil
	})

	client, err := co.Start(ctx, co.Config{Name: "tile"})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	peer, err := client.Connect(ctx, server.Addr())
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(area.Call(ctx, peer, size{1920, 1080}))
	_, err = area.Call(ctx, peer, size{-1, 1})
	if remote, ok := errors.AsType[*co.RemoteError](err); ok {
		fmt.Println(remote.Message)
	}
	// Output:
	// 2073600 <nil>
	// tile sent a negative size
}

func ExampleNode_Events() {
	ctx := context.Background()
	app, err := co.Start(ctx, co.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer app.Close()
	events := app.Events(ctx)

	tile, err := co.Start(ctx, co.Config{Name: "tile", Labels: map[string]string{"row": "2"}, Join: []string{app.Addr()}})
	if err != nil {
		log.Fatal(err)
	}
	tile.Close()

	for e := range events {
		fmt.Println(e.Peer.Name(), "in row", e.Peer.Labels()["row"], e.Kind)
		if e.Kind != co.Joined {
			break
		}
	}
	// Output:
	// tile in row 2 joined
	// tile in row 2 left
}

// examplePair starts a node, and returns it with the Peer that a second node has for it.
func examplePair(ctx context.Context) (server *co.Node, peer *co.Peer, stop func()) {
	server, err := co.Start(ctx, co.Config{})
	if err != nil {
		log.Fatal(err)
	}
	client, err := co.Start(ctx, co.Config{Join: []string{server.Addr()}})
	if err != nil {
		log.Fatal(err)
	}
	return server, client.Peers()[0], func() { client.Close(); server.Close() }
}

func ExampleCommandQueue() {
	ctx := context.Background()
	tile, toTile, stop := examplePair(ctx)
	defer stop()

	var textures []string // only the drawing goroutine touches these
	queue := co.NewCommandQueue(tile)
	upload := co.NewCommand[string, struct{}]("upload")
	upload.Handle(tile, func(_ context.Context, _ *co.Peer, name string) (struct{}, error) {
		textures = append(textures, name)
		return struct{}{}, nil
	}, co.OnQueue(queue))

	for _, name := range []string{"sky", "grass"} {
		if err := upload.Send(ctx, name, toTile); err != nil {
			log.Fatal(err)
		}
	}

	for len(textures) < 2 {
		if err := queue.Wait(ctx); err != nil { // a loop that draws all the time only calls Run
			log.Fatal(err)
		}
		if _, err := queue.Run(); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(textures)
	// Output: [sky grass]
}

func ExamplePeer_AcquireToken() {
	ctx := context.Background()
	compositor, peer, stop := examplePair(ctx)
	defer stop()
	sizes := make(chan int, 1)
	pixels := co.NewCommand[[]byte, struct{}]("pixels")
	pixels.Handle(compositor, func(_ context.Context, _ *co.Peer, b []byte) (struct{}, error) {
		sizes <- len(b)
		return struct{}{}, nil
	})

	token, err := peer.AcquireToken(ctx)
	if err != nil {
		log.Fatal(err)
	}
	err = pixels.Send(ctx, make([]byte, 1<<20), peer)
	token.Release() // the next sender's turn comes when the pixels have arrived
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(<-sizes)
	// Output: 1048576
}

func ExamplePeer_Clock() {
	ctx := context.Background()
	_, app, stop := examplePair(ctx)
	defer stop()

	clock, err := app.Clock(ctx)
	if err != nil {
		log.Fatal(err)
	}
	shared := clock.Now() // the same on each node that asks app
	fmt.Println("on one host, the clocks agree:", time.Since(shared).Abs() < time.Second)
	// Output: on one host, the clocks agree: true
}
