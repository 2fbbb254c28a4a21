// Package faults kills, freezes and restarts nodes that are processes of their own.
// doc/internals/faults.md lists what each fault should lead to.
package faults

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/object"
)

// patient is a PeerTimeout that no test may pass by waiting for.
const patient = 2 * proctest.Limit

func TestMain(m *testing.M) { proctest.Main(m, child) }

// child starts a node that is named for its role, plays that, prints "ready" and waits to be killed.
func child() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patient)
	defer cancel()
	role, address := os.Args[1], os.Args[2]
	cfg := co.Config{Name: role, PeerTimeout: patient, Insecure: true, Join: []string{address}}
	if role == "app" {
		cfg.Listen, cfg.Join = cfg.Join, nil
	}
	node := need(co.Start(ctx, cfg))
	switch role {
	case "app":
		need(publish(ctx, node, os.Args[3]))
	case "holder":
		need(need(node.Connect(ctx, address)).AcquireToken(ctx))
	case "participant":
		need(need(barrier.Map(ctx, node, object.Named("swap"))).Enter(ctx))
	case "replica":
		need(object.Map(ctx, node, object.Named("scene"), new(scene)))
	}
	fmt.Println("ready at", node.Addr())
	<-ctx.Done()
}

func need[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// A rig is a test and its deadline.
type rig struct {
	*testing.T
	ctx context.Context
}

func newRig(t *testing.T) rig {
	ctx, cancel := context.WithTimeout(t.Context(), proctest.Limit)
	t.Cleanup(cancel)
	return rig{t, ctx}
}

func (r rig) start(cfg co.Config) *co.Node {
	r.Helper()
	cfg.PeerTimeout, cfg.Logger = patient, slog.New(slog.NewTextHandler(r.Output(), nil))
	node := got(co.Start(r.ctx, cfg))(r)
	r.Cleanup(func() { _ = node.Close() })
	return node
}

func (r rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) is(what string, err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Errorf("%s: the error is %v, want %q", what, err, want)
	}
}

func got[T any](v T, err error) func(rig) T {
	return func(r rig) T {
		r.Helper()
		r.ok(err)
		return v
	}
}

func errorOf[T any](_ T, err error) error { return err }

// later runs f on another goroutine, and returns a way to wait for its error.
func later(f func() error) func() error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return func() error { return <-done }
}

// noise does not compress, and so takes its full size on a link.
func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b) // never fails
	return b
}

// briefly is for a call that must still be waiting when its context ends.
func (r rig) briefly() context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
	r.Cleanup(cancel)
	return ctx
}
