// Package demo runs the nodes of a small example in one process.
package demo

import (
	"context"
	"errors"
	"log"
	"net"
	"sync"
	"time"

	"github.com/collage/collage/co"
)

// A Cluster ends the program when one of its parts fails, or after a minute.
type Cluster struct {
	Context context.Context
	stop    context.CancelFunc
	nodes   []*co.Node
	parts   sync.WaitGroup
}

// New returns a cluster without nodes.
func New() *Cluster {
	c := new(Cluster)
	c.Context, c.stop = context.WithTimeout(context.Background(), time.Minute)
	return c
}

// Node starts a node on loopback that joins the first.
func (c *Cluster) Node(name string) *co.Node {
	cfg := co.Config{Name: name}
	if len(c.nodes) > 0 {
		cfg.Join = []string{c.nodes[0].Addr()}
	}
	node := Must(co.Start(c.Context, cfg))
	c.nodes = append(c.nodes, node)
	return node
}

// Go runs what would be a process of its own, until the cluster or its node is closed.
func (c *Cluster) Go(part func(context.Context) error) {
	c.parts.Go(func() {
		if err := part(c.Context); !errors.Is(err, net.ErrClosed) && !errors.Is(c.Context.Err(), context.Canceled) {
			Check(err)
		}
	})
}

// Close ends the parts, and then the nodes.
func (c *Cluster) Close() {
	c.stop()
	c.parts.Wait()
	for _, node := range c.nodes {
		Check(node.Close())
	}
}

// Check ends the program on an error.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Must is Check for a call with a result.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}
