package discovery_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/discovery"
)

func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	secret := rand.Text() + rand.Text()
	// Without Interfaces, this would reach the whole local network.
	wall := discovery.Config{Cluster: "wall-" + rand.Text(), Interfaces: []string{"127.0.0.1"}}

	head, err := co.Start(ctx, co.Config{Name: "head", Secret: secret})
	if err != nil {
		log.Fatal(err)
	}
	defer head.Close()
	if _, err := discovery.Announce(head, wall); err != nil {
		log.Fatal(err)
	}

	// The tile knows the cluster's name and secret, and no address.
	tile, err := discovery.Start(ctx, co.Config{Secret: secret}, wall)
	if err != nil {
		log.Fatal(err)
	}
	defer tile.Close()
	fmt.Println("joined", tile.Peers()[0].Name())
	// Output: joined head
}
