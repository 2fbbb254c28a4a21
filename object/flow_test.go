package object_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/race"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
)

func queued(n *co.Node) int64 { return n.Stats().Peers[0].BytesQueued }

// untilItWaits runs call, and cancels it once it has begun to wait.
func untilItWaits(t *testing.T, call func(context.Context) error) error {
	return call(waittest.Impatient(bounded(t)))
}

// saturate commits frames faster than the link takes them, until the test ends.
func saturate(t *testing.T, app, tile *co.Node, size int) {
	sent := frame{Pixels: randomPixels(1, size)}
	m := register(t, app, &sent, object.Snapshots())
	r := mapped(t, tile, m.Ref(), new(frame))
	var both sync.WaitGroup
	both.Go(func() {
		for err := error(nil); err == nil; {
			_, err = m.Commit(t.Context())
		}
	})
	both.Go(func() {
		for err := error(nil); err == nil; {
			_, err = r.Sync(t.Context(), object.Next)
		}
	})
	t.Cleanup(both.Wait)
}

// Time is counted in the bytes that the link carries meanwhile.
func TestALargeMessageGetsItsShareBesideAStream(t *testing.T) {
	t.Parallel()
	const size, queue = 8 << 20, 32 << 20
	app := start(t, co.Config{Limits: co.Limits{Queue: queue}, PeerTimeout: time.Minute})
	tile, proxy := behind(t, app, co.Config{PeerTimeout: time.Minute})
	large, small := frame{Pixels: randomPixels(2, size)}, frame{Pixels: make([]byte, 1024)}
	var growing frame
	still, busy, grown := register(t, app, &large), register(t, app, &small), register(t, app, &growing)
	for i := range 20_000 {
		fill(small.Pixels, i)
		commit(t, busy)
	}
	follower := mapped(t, tile, grown.Ref(), new(frame))
	get := co.NewCommand[int, []byte]("get")
	get.Handle(app, func(context.Context, *co.Peer, int) ([]byte, error) { return large.Pixels, nil })
	put, delivered := co.NewCommand[[]byte, int]("put"), make(chan error, 1)
	put.Handle(tile, func(context.Context, *co.Peer, []byte) (int, error) { delivered <- nil; return 0, nil })
	proxy.Throttle(60 << 20)
	saturate(t, app, tile, 256<<10)

	for name, transfer := range map[string]func(context.Context) error{
		"fetch":        func(ctx context.Context) error { return errorOf(object.Fetch(ctx, tile, still.Ref(), new(frame))) },
		"small object": func(ctx context.Context) error { return errorOf(object.Fetch(ctx, tile, busy.Ref(), new(frame))) },
		"result":       func(ctx context.Context) error { return errorOf(get.Call(ctx, tile.Peers()[0], 0)) },
		"commit": func(ctx context.Context) error {
			growing.Pixels = large.Pixels
			return errorOf(follower.Sync(ctx, commit(t, grown)))
		},
		"send": func(ctx context.Context) error {
			if err := put.Send(ctx, large.Pixels, app.Peers()[0]); err != nil {
				return err
			}
			return <-delivered
		},
	} {
		waittest.Eventually(t, "the stream filled the queue", func() bool { return queued(app) > queue-1<<20 })
		before := proxy.Down()
		if err := transfer(bounded(t)); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		// Had it waited for all that was queued, the link would have carried more than this.
		if carried := proxy.Down() - before; carried >= queue+size {
			t.Errorf("%s: the link carried %d bytes meanwhile", name, carried)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

// keptVersions registers an object with 90 MB of kept changes, which all go on the control connection.
func keptVersions(t *testing.T, app *co.Node) (*object.Master, *frame) {
	const versions = 3000
	sent := &frame{Pixels: make([]byte, 30<<10)}
	m := register(t, app, sent, object.Keep(versions))
	for i := range versions {
		fill(sent.Pixels, i+1)
		commit(t, m)
	}
	return m, sent
}

func TestKeptChangesGoOutAsRoomAppears(t *testing.T) {
	t.Parallel()
	const queue = 1 << 20
	for _, ending := range []string{"nothing", "master", "node"} {
		app := start(t, co.Config{Limits: co.Limits{Queue: queue}, PeerTimeout: time.Minute})
		tile, proxy := behind(t, app, co.Config{PeerTimeout: time.Minute})
		m, sent := keptVersions(t, app)
		var got frame
		proxy.Throttle(1 << 20)
		r := mapped(t, tile, m.Ref().At(object.Oldest), &got)
		waittest.Eventually(t, "the queue filled", func() bool { return queued(app) > queue/2 })
		count(t, m, sent, 2) // which the replica does not hold up
		if unsent := queued(app); unsent > 2*queue {
			t.Fatalf("%d bytes are queued", unsent)
		}
		proxy.Throttle(0)
		switch ending {
		case "master":
			_ = m.Close()
		case "node":
			_ = app.Close()
		}
		if syncs(t, r, m.Version(), m.Version()); !bytes.Equal(got.Pixels, sent.Pixels) {
			t.Fatalf("the replica differs, after closing %s", ending)
		}
		if ending != "nothing" {
			is(t, errorOf(r.Sync(bounded(t), object.Next)), object.ErrMasterGone)
		}
	}
}

func TestAVersionStandsWhenItsCommitGivesUpOnAFullLink(t *testing.T) {
	t.Parallel()
	app := start(t, co.Config{Limits: co.Limits{Queue: 1 << 20}, PeerTimeout: time.Minute})
	tile, proxy := behind(t, app, co.Config{PeerTimeout: time.Minute})
	var sent, got frame
	m := register(t, app, &sent, object.Snapshots())
	r := mapped(t, tile, m.Ref(), &got)
	proxy.Throttle(2 << 20)
	sent.Pixels = randomPixels(1, 16<<20)
	commit(t, m) // it goes alone
	for _, want := range []error{nil, context.Canceled} {
		sent.Number++
		err := untilItWaits(t, func(ctx context.Context) error { return errorOf(m.Commit(ctx)) })
		if !errors.Is(err, want) || m.Version() != 3 {
			t.Fatalf("version %d after %v", m.Version(), err)
		}
	}
	proxy.Throttle(0)
	if syncs(t, r, 3, 3); got.Number != 1 {
		t.Fatalf("version 3 has number %d", got.Number)
	}
}

func TestASnapshotSurvivesTheSyncThatAskedForIt(t *testing.T) {
	t.Parallel()
	const size = 2 << 20
	for name, prepare := range map[string]func(*object.Master, *frame, *co.Node, *frame) (*object.Replica, object.Version){
		"Latest": func(m *object.Master, sent *frame, tile *co.Node, got *frame) (*object.Replica, object.Version) {
			r := mapped(t, tile, m.Ref(), got, object.Latest())
			count(t, m, sent, 1)
			return r, object.Next
		},
		"after ErrGone": func(m *object.Master, sent *frame, tile *co.Node, got *frame) (*object.Replica, object.Version) {
			r := mapped(t, tile, m.Ref(), got)
			count(t, m, sent, 20)
			syncs(t, mapped(t, tile, m.Ref(), new(frame), object.Held()), object.Newest, 21) // all have arrived
			is(t, errorOf(r.Sync(bounded(t), object.Next)), object.ErrGone)
			return r, object.Newest
		},
	} {
		app := start(t, co.Config{})
		tile, proxy := behind(t, app, co.Config{Limits: co.Limits{Backlog: 1000}})
		sent := frame{Pixels: randomPixels(1, size)}
		var got frame
		m := register(t, app, &sent)
		r, to := prepare(m, &sent, tile, &got)
		before := proxy.Down()
		proxy.Throttle(8 * size)
		waittest.Eventually(t, name+" caught up", func() bool {
			_ = untilItWaits(t, func(ctx context.Context) error { return errorOf(r.Sync(ctx, to)) })
			return r.Version() == m.Version()
		})
		if carried := proxy.Down() - before; got.Number != sent.Number || carried > size*3/2 {
			t.Errorf("%s: number %d of %d, after %d bytes", name, got.Number, sent.Number, carried)
		}
	}
}

func TestCommandsReachAReplicaThatIsFetching(t *testing.T) {
	const sends = 300
	app := start(t, co.Config{})
	tile := start(t, co.Config{Join: []string{app.Addr()}})
	sent := frame{Pixels: randomPixels(1, 1<<20)}
	m := register(t, app, &sent)
	r := mapped(t, tile, m.Ref(), new(frame), object.Latest())
	event, got := object.NewCommand[int, int]("event"), make(chan int, 2*sends)
	event.Handle(r, func(_ context.Context, _ *co.Peer, i int) (int, error) { got <- i; return 0, nil })
	ctx := bounded(t)
	for i := range sends {
		count(t, m, &sent, 1)
		synced := later(func() error { return errorOf(r.Sync(ctx, object.Next)) })
		for j := range 20 {
			is(t, event.Send(ctx, m, 20*i+j), nil)
			select {
			case n := <-got:
				if n != 20*i+j {
					t.Fatalf("got send %d in place of %d", n, 20*i+j)
				}
			case <-ctx.Done():
				t.Fatalf("send %d returned nil, and never arrived", 20*i+j)
			}
		}
		is(t, synced(), nil)
	}
}

func TestAReplicaIsNotChargedForItsSiblingsVersions(t *testing.T) {
	nodes := cotest.Cluster(t, 2, func(_ int, cfg *co.Config) { cfg.Limits.Backlog = 100_000 })
	sent := frame{Pixels: make([]byte, 10_000)}
	m := register(t, nodes[0], &sent)
	sibling := mapped(t, nodes[1], m.Ref(), new(frame))
	var late *object.Replica
	future := m.Ref().At(30)
	mapping := later(func() (err error) { late, err = object.Map(bounded(t), nodes[1], future, new(frame)); return err })
	// A node tells the versions of all its replicas, also of those that wait for their first.
	versions := co.NewCommand[struct{}, map[uint64]uint64]("co:replicas")
	waittest.Eventually(t, "the Map subscribed", func() bool {
		told, _ := versions.Call(bounded(t), nodes[0].Peers()[0], struct{}{})
		return len(told) == 2
	})
	for m.Version() < 31 {
		fill(sent.Pixels, int(m.Version()))
		v := commit(t, m)
		syncs(t, sibling, v, v)
	}
	is(t, mapping(), nil)
	syncs(t, late, object.Next, 31)
}

func TestALostMasterEndsTheWaitForItsLastVersion(t *testing.T) {
	app := start(t, co.Config{})
	tile, proxy := behind(t, app, co.Config{})
	var sent frame
	m := register(t, app, &sent)
	r := mapped(t, tile, m.Ref(), new(frame), object.Writable())
	proxy.Throttle(100_000)
	sent.Pixels = randomPixels(1, 32<<20)
	commit(t, m)
	_ = m.Close()
	waittest.Eventually(t, "the end overtook the version", func() bool { return r.Commit(bounded(t)) != nil })
	proxy.Close()
	is(t, errorOf(r.Sync(bounded(t), object.Next)), object.ErrMasterGone)
}

// The time of each stage once grew with the square of the replicas, which these many would never get through.
func TestManyReplicasOfOneObjectOnANode(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 2, func(_ int, cfg *co.Config) { cfg.PeerTimeout = time.Minute })
	var sent frame
	m := register(t, nodes[0], &sent)
	requests := make([]object.Request, race.Seeds(100_000))
	for i := range requests {
		requests[i] = object.Request{Ref: m.Ref(), Into: new(frame)}
	}
	ctx := bounded(t)
	replicas, err := object.MapAll(ctx, nodes[1], requests)
	is(t, err, nil)
	count(t, m, &sent, 1)
	for i, r := range replicas {
		if _, err := r.Sync(ctx, 2); err != nil || requests[i].Into.(*frame).Number != 1 || r.Close() != nil {
			t.Fatalf("replica %d: %v", i, err)
		}
	}
	waittest.Eventually(t, "the master forgot them", func() bool {
		infos, _ := object.List(ctx, nodes[0])
		return len(infos) == 1 && len(infos[0].Replicas) == 0
	})
}

func TestASelectionTooLongForAMessageStillMaps(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 2)
	var sent, got object.Group
	number, seen := 7, 0
	is(t, errors.Join(sent.Add("a", &number), got.Add("a", &seen)), nil)
	for i := range 9 {
		is(t, got.Add(strings.Repeat(fmt.Sprint(i), 1<<20), new(int)), nil)
	}
	m := register(t, nodes[0], &sent)
	r := mapped(t, nodes[1], m.Ref(), &got)
	number++
	if syncs(t, r, commit(t, m), 2); seen != 8 {
		t.Fatalf("the member is %d", seen)
	}
}
