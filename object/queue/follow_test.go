package queue_test

import (
	"context"
	"net"
	"testing"

	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

func TestAConsumerFollowsTheName(t *testing.T) {
	t.Parallel()
	r, nodes := newRig(t), cotest.Cluster(t, 3)
	master := func(node int, epoch uint64, items ...int) *queue.Master[int] {
		m, err := queue.New[int](nodes[node], queue.Name("work"), queue.Epoch(epoch))
		r.is(err, nil)
		r.is(m.Push(r.ctx, items...), nil)
		return m
	}
	first := master(0, 1, 10, 11, 12)
	c, err := queue.Map[int](r.ctx, nodes[2], object.Named("work"), queue.Follow())
	r.is(err, nil)
	old := r.pop(c, 10, 1)

	// What it had fetched ahead is lost with the master, and an old item is none of the new one's.
	r.is(first.Close(), nil)
	waittest.Eventually(t, "the loss to show", func() bool { return !c.HasMaster() })
	r.is(failure(c.Pop(r.briefly())), context.DeadlineExceeded)
	second := master(1, 1, 20)
	item := r.pop(c, 20, 1)
	old.Done()
	r.is(failure(c.Pop(r.ctx)), queue.ErrEmpty)
	r.is(second.Wait(r.briefly()), context.DeadlineExceeded)
	item.Done()
	r.is(second.Wait(r.ctx), nil)

	waiting := r.blocked(next(c))
	master(0, 2, 30)
	r.is(<-waiting, nil)
	if c.Epoch() != 2 || second.Epoch() != 1 {
		t.Errorf("the consumer has the epoch %d, and its last master but one %d", c.Epoch(), second.Epoch())
	}
	waittest.Eventually(t, "the loser to be told", func() bool { return second.Push(r.ctx) != nil })
	r.is(second.Push(r.ctx, 21), object.ErrSuperseded)

	r.is(nodes[0].Close(), nil)
	waiting = r.blocked(next(c))
	r.is(nodes[2].Close(), nil)
	r.is(<-waiting, net.ErrClosed)
	if _, err := queue.New[int](nodes[1], queue.Epoch(1)); err == nil {
		t.Error("a queue without a name has an epoch")
	}
}
