package rdma_test

import (
	"context"
	"fmt"
	"log"

	"github.com/collage/collage/co"
	_ "github.com/collage/collage/rdma"
)

// A node offers RDMA where its host has it. Peers join by TCP, and take the better transport if they can.
func Example() {
	ctx := context.Background()
	app, err := co.Start(ctx, co.Config{Name: "app", NoSharedMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer app.Close()
	if _, err := app.Listen(ctx, "rdma://127.0.0.1:0"); err != nil { // in earnest, an RDMA adapter's address
		log.Print("going on with TCP alone: ", err)
	}

	tile, err := co.Start(ctx, co.Config{Join: []string{app.Addr()}})
	if err != nil {
		log.Fatal(err)
	}
	defer tile.Close()
	fmt.Println("joined", tile.Peers()[0].Name())
	// Output: joined app
}
