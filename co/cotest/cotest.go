// Package cotest gives a test a cluster of connected nodes on loopback.
//
//	nodes := cotest.Cluster(t, 3)
//	app := cotest.Peer(t, nodes[1], nodes[0])
//
// The nodes use real sockets, log to the test, and close when it ends.
package cotest

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/collage/collage/co"
)

const startTime = 30 * time.Second

// Cluster starts n nodes, each connected to all the others, and closes them when the test ends.
// They are named node0, node1 and so on, and log to the test. Each function in configure
// may change the Config of the node at index i before it starts.
func Cluster(t testing.TB, n int, configure ...func(i int, cfg *co.Config)) []*co.Node {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), startTime)
	defer cancel()
	nodes := make([]*co.Node, n)
	for i := range nodes {
		cfg := co.Config{Name: fmt.Sprintf("node%d", i), Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
		for _, f := range configure {
			f(i, &cfg)
		}
		node, err := co.Start(ctx, cfg)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = node.Close() })
		nodes[i] = node
		for _, earlier := range nodes[:i] {
			if _, err := node.Connect(ctx, earlier.Addr()); err != nil {
				t.Fatal(err)
			}
			await(ctx, t, earlier, node)
		}
	}
	return nodes
}

// Peer returns what node from knows node to as, waiting for the link if it is still being set up.
func Peer(t testing.TB, from, to *co.Node) *co.Peer {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), startTime)
	defer cancel()
	return await(ctx, t, from, to)
}

func await(ctx context.Context, t testing.TB, from, to *co.Node) *co.Peer {
	t.Helper()
	for e := range from.Events(ctx) {
		if e.Kind == co.Joined && e.Peer.ID() == to.ID() {
			return e.Peer
		}
	}
	t.Fatalf("the node at %s is not connected to the one at %s", from.Addr(), to.Addr())
	return nil
}
