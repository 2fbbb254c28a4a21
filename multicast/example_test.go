package multicast_test

import (
	"context"
	"fmt"
	"log"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/multicast"
)

// One Write reaches two tiles. On the loopback interface nothing leaves this host, so the
// group needs no secret.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()

	master, err := multicast.Join(ctx, "rsp://239.255.42.43:0?interface=lo", connection.Config{})
	check(err)
	defer master.Close()

	// A tile has a stream from each other member, so it waits on them with a Set.
	tiles := []*connection.Set{connection.NewSet(), connection.NewSet()}
	for _, tile := range tiles {
		defer tile.Close()
		member, err := multicast.Join(ctx, master.Description().String(), connection.Config{})
		check(err)
		check(tile.AddListener(member))
	}

	_, err = master.Write([]byte("a scene"))
	check(err)
	check(master.Flush(ctx))

	for i, tile := range tiles {
		var event connection.Event
		for event.Kind != connection.Data {
			event, err = tile.Select(ctx)
			check(err)
		}
		fmt.Printf("tile %d: %s\n", i, event.Data)
	}
	// Output:
	// tile 0: a scene
	// tile 1: a scene
}
