package object_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/object"
)

func TestMaxVersionsHoldsTheMasterUp(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	var sent, got frame
	m := register(t, nodes[0], &sent)
	r := mapped(t, nodes[1], m.Ref(), &got, object.MaxVersions(2))
	count(t, m, &sent, 2)
	sent.Number++
	v, err := m.Commit(briefly(t))
	if is(t, err, context.DeadlineExceeded); v != 3 {
		t.Fatalf("a commit that failed left version %d", v)
	}
	syncs(t, r, object.Next, 2)
	if v := commit(t, m); v != 4 {
		t.Fatalf("version %d", v)
	}
	_ = r.Close()
	count(t, m, &sent, 5)
}

func TestAStalledReplicaDropsItsQueueAndTheOtherGoesOn(t *testing.T) {
	nodes := cotest.Cluster(t, 2, func(_ int, cfg *co.Config) { cfg.Limits.Backlog = 100_000 })
	sent := frame{Pixels: make([]byte, 60_000)}
	var stalled, lively frame
	m := register(t, nodes[0], &sent)
	slow, quick := mapped(t, nodes[1], m.Ref(), &stalled), mapped(t, nodes[1], m.Ref(), &lively)
	paint := func(versions int) {
		for range versions {
			fill(sent.Pixels, int(m.Version()))
			v := commit(t, m)
			syncs(t, quick, v, v)
		}
	}
	paint(2) // past the limit, but two versions are always kept
	syncs(t, slow, object.Next, 2)
	paint(10)
	for _, to := range []object.Version{object.Next, object.Head, 5} {
		v, err := slow.Sync(bounded(t), to)
		if is(t, err, object.ErrGone); v != 2 {
			t.Fatalf("version %d", v)
		}
	}
	syncs(t, slow, object.Newest, 13)
	paint(1)
	if syncs(t, slow, object.Next, 14); !bytes.Equal(stalled.Pixels, sent.Pixels) {
		t.Fatal("the replica differs after its snapshot")
	}
}

func TestAFrozenLinkIsCutOffAndCatchesUpBySnapshot(t *testing.T) {
	t.Parallel()
	cfg := co.Config{Limits: co.Limits{Queue: 1 << 20}, PeerTimeout: time.Minute}
	app := start(t, cfg)
	tile, proxy := behind(t, app, cfg)
	sent := frame{Pixels: make([]byte, 1<<20)}
	var got frame
	m := register(t, app, &sent)
	r := mapped(t, tile, m.Ref(), &got)
	proxy.Freeze()
	for i := range 40 { // more than the kernel's buffers take
		fill(sent.Pixels, i+1)
		commit(t, m)
	}
	proxy.Thaw()
	_, err := r.Sync(bounded(t), m.Version())
	is(t, err, object.ErrGone)
	if syncs(t, r, object.Newest, 41); !bytes.Equal(got.Pixels, sent.Pixels) {
		t.Fatal("the replica differs after its snapshot")
	}
}

func TestASlowLinkLosesNoVersion(t *testing.T) {
	t.Parallel()
	app := start(t, co.Config{Limits: co.Limits{Queue: 1 << 20}})
	tile, proxy := behind(t, app, co.Config{})
	sent := frame{Pixels: make([]byte, 4<<20)}
	var got frame
	m := register(t, app, &sent)
	r := mapped(t, tile, m.Ref(), &got)
	proxy.Throttle(8 << 20)
	for i := range 4 {
		fill(sent.Pixels, i+1)
		commit(t, m)
	}
	if syncs(t, r, 5, 5); !bytes.Equal(got.Pixels, sent.Pixels) {
		t.Fatal("the replica differs")
	}
}

func TestASmallCommitOvertakesALargeOne(t *testing.T) {
	app := start(t, co.Config{})
	tile, proxy := behind(t, app, co.Config{})
	var scene, camera, gotScene, gotCamera frame
	large, small := register(t, app, &scene), register(t, app, &camera)
	largeReplica, smallReplica := mapped(t, tile, large.Ref(), &gotScene), mapped(t, tile, small.Ref(), &gotCamera)
	proxy.Throttle(100_000) // over ten minutes for the scene
	scene.Pixels = bytes.Repeat(randomPixels(1, 1<<20), 70)
	commit(t, large)
	count(t, small, &camera, 3)
	syncs(t, smallReplica, 4, 4)
	syncs(t, largeReplica, object.Head, object.First)
	proxy.Throttle(0)
	syncs(t, largeReplica, object.Next, 2)
}

func TestAReplicaWithALowerLimitHarmsNoOther(t *testing.T) {
	nodes := cotest.Cluster(t, 3, func(i int, cfg *co.Config) { cfg.Limits.Message = []int64{0, 1000, 0}[i] })
	var sent, a, b frame
	m := register(t, nodes[0], &sent)
	narrow, wide := mapped(t, nodes[1], m.Ref(), &a), mapped(t, nodes[2], m.Ref(), &b)
	sent.Pixels = make([]byte, 200_000)
	syncs(t, wide, commit(t, m), 2)
	_, err := narrow.Sync(bounded(t), object.Next)
	is(t, err, co.ErrTooLarge)
	_, err = object.Map(bounded(t), nodes[1], m.Ref(), &a)
	if is(t, err, co.ErrTooLarge); errors.Is(err, co.ErrPeerLost) {
		t.Fatal(err)
	}
	sent.Pixels = nil
	commit(t, m)
	syncs(t, narrow, object.Newest, 3)
}
