package queue_test

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/nettrap"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object/queue"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a queue of numbers on the first of two nodes.
type rig struct {
	*testing.T
	*queue.Master[int]
	ctx        context.Context
	home, away *co.Node
}

func newRig(t *testing.T, configure ...func(int, *co.Config)) rig {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	t.Cleanup(cancel)
	nodes := cotest.Cluster(t, 2, configure...)
	return rig{t, must(queue.New[int](nodes[0], queue.Name("work"))), ctx, nodes[0], nodes[1]}
}

// far starts a node that reaches the master through a proxy.
func (r rig) far(timeout time.Duration) (*co.Node, *nettrap.Proxy) {
	r.Helper()
	n := cotest.Cluster(r.T, 1, func(_ int, cfg *co.Config) { cfg.Name, cfg.PeerTimeout = "far", timeout })[0]
	proxy := nettrap.New(r.T, r.home.Addr())
	_, err := n.Connect(r.ctx, proxy.Addr())
	r.is(err, nil)
	return n, proxy
}

func (r rig) is(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("the error is %v, want %v", err, want)
	}
}

func (r rig) equal(got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("got %+v, want %+v", got, want)
	}
}

func (r rig) consumer(n *co.Node, prefetch int) *queue.Consumer[int] {
	r.Helper()
	c, err := queue.Map[int](r.ctx, n, r.Ref(), queue.Prefetch(prefetch))
	r.is(err, nil)
	return c
}

func (r rig) pop(c *queue.Consumer[int], value, attempt int) queue.Item[int] {
	r.Helper()
	item, err := c.Pop(r.ctx)
	r.is(err, nil)
	r.equal([]int{item.Value, item.Attempt}, []int{value, attempt})
	return item
}

// briefly is for a call that must still be waiting when its context ends.
func (r rig) briefly() context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
	r.Cleanup(cancel)
	return ctx
}

// blocked starts a call, and returns once that is about to sleep on its context.
func (r rig) blocked(call func(context.Context) error) <-chan error {
	r.Helper()
	return waittest.Blocked(r.ctx, r, call)
}

func next(c *queue.Consumer[int]) func(context.Context) error {
	return func(ctx context.Context) error { return failure(c.Next(ctx)) }
}

func failure[T any](_ T, err error) error { return err }
