package object_test

import (
	"context"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/object"
)

func TestAnObjectsCommandCanReuseSlices(t *testing.T) {
	type image struct{ Pixels []uint32 }
	nodes := cotest.Cluster(t, 2)
	master := register(t, nodes[0], new(frame))
	replica, err := object.Map(bounded(t), nodes[1], master.Ref(), new(frame))
	is(t, err, nil)

	// The addresses are kept, so new memory would never have one of them.
	seen, show := map[*uint32]bool{}, object.NewCommand[image, bool]("show")
	queue := co.NewCommandQueue(nodes[0])
	show.Handle(master, func(_ context.Context, _ *co.Peer, got image) (bool, error) {
		seen[&got.Pixels[0]] = true
		return true, nil
	}, co.ReuseSlices(), co.OnQueue(queue))
	const frames = 40
	for range frames {
		is(t, show.Send(bounded(t), replica, image{make([]uint32, 1<<19)}), nil)
		is(t, queue.Wait(bounded(t)), nil)
		is(t, errorOf(queue.Run()), nil)
	}
	if len(seen) == frames {
		t.Error("each request had new memory")
	}
}
