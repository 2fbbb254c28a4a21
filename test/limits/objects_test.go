package limits

import (
	"testing"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/nettrap"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

func TestLongAReplicaThatNeverSyncsDropsItsBacklog(t *testing.T) {
	r := newRig(t)
	var value picture
	master, err := object.Register(r.node, &value)
	r.must(err)
	r.must(errorOf(follow.Call(r.ctx, r.peer, master.Ref())))
	for i := range pieces {
		value = draw(i)
		r.must(errorOf(master.Commit(r.ctx)))
	}
	r.echoes(r.peer) // it travels behind the commits
	r.is(errorOf(catch.Call(r.ctx, r.peer, object.Next)), object.ErrGone)
	got, err := catch.Call(r.ctx, r.peer, object.Newest)
	r.must(err)
	r.shows(got, pieces-1)
	r.survives(usualPeak)
}

func TestLongAFrozenPeerIsCutOff(t *testing.T) {
	r := newRig(t)
	proxy := nettrap.New(t, r.address)
	tile, _ := r.join(proxy.Addr())
	defer proxy.Thaw() // or a failed test waits long for the tile's goodbye
	var value picture
	replica, err := object.Map(r.ctx, tile, object.Named("picture"), &value)
	r.must(err)
	proxy.Freeze()
	for i := range pieces {
		r.must(errorOf(redraw.Call(r.ctx, r.peer, i)))
	}
	proxy.Thaw()
	r.is(errorOf(replica.Sync(r.ctx, object.First+pieces)), object.ErrGone)
	r.must(errorOf(replica.Sync(r.ctx, object.Newest)))
	r.shows(value, pieces-1)
	r.survives(usualPeak)
}

func TestLongReplicaCommitsAreRefused(t *testing.T) {
	r := newRig(t)
	var value picture
	replica, err := object.Map(r.ctx, r.node, object.Named("picture"), &value, object.Writable())
	r.must(err)
	for i := range pieces {
		if value = draw(i); i < fitting(limits.Backlog) {
			r.must(replica.Commit(r.ctx))
		} else {
			r.is(replica.Commit(r.ctx), co.ErrOverloaded)
		}
	}
	merged, err := merge.Call(r.ctx, r.peer, none{})
	if r.must(err); merged != fitting(limits.Backlog) {
		t.Errorf("the master took %d commits", merged)
	}
	r.must(replica.Commit(r.ctx))
	r.survives(usualPeak)
}

func TestLongAFullWorkQueueMakesPushWait(t *testing.T) {
	r := newRig(t)
	for i := range pieces {
		pushed, err := push.Call(r.ctx, r.peer, draw(i))
		if r.must(err); pushed != (i < fitting(limits.Backlog)) {
			t.Fatalf("item %d: pushed is %v", i, pushed)
		}
	}
	consumer, err := queue.Map[picture](r.ctx, r.node, object.Named("work"))
	r.must(err)
	for i := range fitting(limits.Backlog) {
		item, err := consumer.Next(r.ctx)
		r.must(err)
		r.shows(item.Value, i)
		item.Done()
	}
	r.must(errorOf(push.Call(r.ctx, r.peer, draw(0)))) // this one has no deadline
	r.survives(usualPeak)
}

func TestLongAFullBarrierRefusesParticipants(t *testing.T) {
	r := newRig(t)
	entered := make(chan error, height)
	for i := range height {
		b, err := barrier.Map(r.ctx, r.node, object.Named("swap"))
		if r.must(err); i > 0 { // the master is one of the height
			go func() { entered <- errorOf(b.Enter(r.ctx)) }()
		}
	}
	for range 4 * height {
		r.is(errorOf(barrier.Map(r.ctx, r.node, object.Named("swap"))), co.ErrOverloaded)
	}
	count, err := enter.Call(r.ctx, r.peer, none{})
	if r.must(err); count != height {
		t.Errorf("%d entered", count)
	}
	for range height - 1 {
		r.must(<-entered)
	}
	r.survives(usualPeak)
}
