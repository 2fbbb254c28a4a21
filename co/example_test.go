package co_test

import (
	"context"
	"errors"
	"fmt"
	"log"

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
