// Package clustertest is the integration suite of commands, objects and barriers,
// which every transport has to pass.
package clustertest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/co"
)

// patience bounds a scenario. It suits an emulated machine, and only a failure reaches it.
const patience = 90 * time.Second

// Run runs the scenarios one after another. Node i listens on listen(i) and on nothing else,
// and its links use no other transport; i never repeats. Without a secret the nodes are Insecure.
func Run(t *testing.T, listen func(i int) string, secret string) { run(t, listen, secret, false) }

// RunInSharedMemory is Run with links that have to move there.
func RunInSharedMemory(t *testing.T, listen func(i int) string, secret string) {
	run(t, listen, secret, true)
}

func run(t *testing.T, listen func(i int) string, secret string, shared bool) {
	started := 0
	for _, s := range []struct {
		name string
		run  func(*cluster)
	}{
		{"Commands", commands},
		{"FrameLoop", frameLoop},
		{"LargeAndSmallCommits", largeAndSmall},
		{"PeersPeer", peersPeer},
		{"CloseDeliversEverything", closeDelivers},
		{"LeavingBreaksTheRound", leavingBreaks},
		{"ElasticRound", elasticRound},
		{"MasterGone", masterGone},
	} {
		t.Run(s.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			s.run(&cluster{T: t, ctx: ctx, cancel: cancel, secret: secret, shared: shared, address: func() string {
				started++
				return listen(started - 1)
			}})
		})
	}
}

// A cluster is one scenario's nodes.
type cluster struct {
	*testing.T
	ctx     context.Context
	cancel  context.CancelFunc
	secret  string
	shared  bool
	address func() string
	nodes   int
}

// start returns a new node that has joined the given ones.
func (c *cluster) start(join ...*co.Node) *co.Node {
	c.Helper()
	cfg := co.Config{
		Name:           fmt.Sprint("node", c.nodes),
		Listen:         []string{c.address()},
		Secret:         c.secret,
		Insecure:       c.secret == "",
		NoSharedMemory: !c.shared,
		PeerTimeout:    2 * patience, // no scenario may pass by waiting for it
		Logger:         slog.New(slog.NewTextHandler(c.Output(), nil)),
	}
	c.nodes++
	for _, n := range join {
		cfg.Join = append(cfg.Join, n.Addr())
	}
	node, err := co.Start(c.ctx, cfg)
	c.must(err)
	c.Cleanup(func() { _ = node.Close() })
	for _, p := range node.Peers() {
		if p.SharesMemory() != c.shared {
			c.Fatalf("the link to %v is in shared memory: %v", p, p.SharesMemory())
		}
	}
	return node
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) fails(err, want error) {
	c.Helper()
	if !errors.Is(err, want) {
		c.Fatalf("got %v, want %v", err, want)
	}
}

// together runs f(0) to f(n-1) side by side. The first error ends the scenario.
func (c *cluster) together(n int, f func(i int) error) {
	c.Helper()
	var all sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		all.Go(func() {
			if err := f(i); err != nil {
				errs[i] = fmt.Errorf("participant %d: %w", i, err)
				c.cancel()
			}
		})
	}
	all.Wait()
	c.must(errors.Join(errs...))
}
