package object_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/object"
)

func TestMappingFromAHeldVersionHasNoGapWhileCommitsGoOn(t *testing.T) {
	app := start(t, co.Config{})
	tile, proxy := behind(t, app, co.Config{Limits: co.Limits{Cache: 1}})
	sent, got := frame{Number: 1, Pixels: conntest.Pattern(1, 1<<20)}, frame{}
	m := register(t, app, &sent, object.Keep(500))
	ref := m.Ref()
	if _, err := object.Fetch(bounded(t), tile, ref, &got); err != nil {
		t.Fatal(err)
	}
	before := proxy.Down()
	count(t, m, &sent, 10)
	following := later(func() error {
		r, err := object.Map(bounded(t), tile, ref, &got, object.Held())
		for want := 1; err == nil && want < 400; want++ {
			if got.Number != want || r.Version() != object.Version(want) {
				return fmt.Errorf("number %d at version %d, want %d", got.Number, r.Version(), want)
			}
			_, err = r.Sync(bounded(t), object.Next)
		}
		return err
	})
	count(t, m, &sent, 390)
	if err := following(); err != nil || proxy.Down()-before > 100_000 || !bytes.Equal(got.Pixels, sent.Pixels) {
		t.Fatalf("%v, after %d bytes", err, proxy.Down()-before)
	}
	count(t, m, &sent, 200)
	_, err := object.Map(bounded(t), tile, ref, &got, object.Held())
	is(t, err, object.ErrGone)
	if _, err := object.Map(bounded(t), tile, ref.At(object.Head), &got, object.Held()); err == nil || !strings.Contains(err.Error(), "Held") {
		t.Fatalf("got %v", err)
	}
}

func TestMapAllGivesAllOrNone(t *testing.T) {
	const objects = 6000
	nodes := cotest.Cluster(t, 3)
	got, requests := make([]frame, objects), make([]object.Request, objects)
	for i := range requests {
		m := register(t, nodes[i%3], &frame{Number: i}, object.Name(fmt.Sprint("part ", i)))
		if requests[i] = (object.Request{Ref: m.Ref(), Into: &got[i]}); i%2 == 0 {
			requests[i].Ref = object.Named(m.Ref().Name)
		}
	}
	for want, bad := range map[error]object.Request{
		object.ErrNotFound: {Ref: object.Ref{ID: uuid.New()}, Into: &frame{}},
		object.ErrType:     {Ref: requests[1].Ref, Into: new(string)},
	} {
		_, err := object.MapAll(bounded(t), nodes[0], append(requests[:100:100], bad))
		is(t, err, want)
	}
	replicas, err := object.MapAll(bounded(t), nodes[0], requests)
	if err != nil {
		t.Fatal(err)
	}
	for i, r := range replicas {
		if got[i].Number != i || r.Ref().Name != fmt.Sprint("part ", i) {
			t.Fatalf("replica %d is %v, with number %d", i, r.Ref(), got[i].Number)
		}
	}
	infos, err := object.ListPeer(bounded(t), cotest.Peer(t, nodes[0], nodes[1]))
	if err != nil || len(infos) != objects/3 {
		t.Fatalf("%d objects, %v", len(infos), err)
	}
	for _, info := range infos {
		if len(info.Replicas) != 1 {
			t.Fatalf("%v has %d replicas", info.Ref, len(info.Replicas))
		}
	}
}

func TestTheCacheSparesTransfersWithinItsBound(t *testing.T) {
	const size = 200_000
	app := start(t, co.Config{})
	tile, proxy := behind(t, app, co.Config{Limits: co.Limits{Cache: 3 * size}})
	peer := cotest.Peer(t, app, tile)
	arrived := make(chan struct{})
	object.HandlePush(tile, "mark", func(context.Context, object.Pushed) error { arrived <- struct{}{}; return nil })
	values, masters := make([]frame, 3), make([]*object.Master, 3)
	for i := range masters {
		values[i].Pixels = conntest.Pattern(byte(i), size)
		masters[i] = register(t, app, &values[i])
		if err := masters[i].Preload(bounded(t), peer); err != nil {
			t.Fatal(err)
		}
	}
	if err := register(t, app, &frame{}).Push(bounded(t), "mark", peer); err != nil {
		t.Fatal(err)
	}
	<-arrived
	transfers := func(i int) bool {
		var got frame
		before := proxy.Down()
		if mapped(t, tile, masters[i].Ref(), &got); got.Number != values[i].Number || !bytes.Equal(got.Pixels, values[i].Pixels) {
			t.Fatalf("object %d differs", i)
		}
		return proxy.Down()-before > size/2
	}
	if transfers(1) || transfers(2) {
		t.Error("a preloaded object was sent again")
	}
	if !transfers(0) || transfers(0) {
		t.Error("the first object was still cached past the bound, or was not cached by its Map")
	}
	if count(t, masters[0], &values[0], 1); !transfers(0) {
		t.Error("an outdated snapshot was used")
	}
}

func TestPushDeliversASnapshotWithoutASubscription(t *testing.T) {
	nodes := cotest.Cluster(t, 3)
	sent := frame{Title: "pushed"}
	m := register(t, nodes[0], &sent, object.Name("frame"))
	count(t, m, &sent, 1)
	sent.Title = "not committed"
	got, pushes := make([]frame, 3), make(chan object.Pushed, 2)
	for i := 1; i < 3; i++ {
		object.HandlePush(nodes[i], "frames", func(_ context.Context, p object.Pushed) error {
			is(t, p.Decode(new(int)), object.ErrType)
			defer func() { pushes <- p }()
			return p.Decode(&got[i])
		})
	}
	if err := m.Push(bounded(t), "frames", nodes[0].Peers()...); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if p := <-pushes; p.Ref != m.Ref() || p.From.ID() != nodes[0].ID() {
			t.Fatalf("pushed %v from %s", p.Ref, p.From.Name())
		}
	}
	infos, err := object.List(bounded(t), nodes[0])
	if err != nil || len(infos[0].Replicas) != 0 || got[1].Title != "pushed" || got[2].Number != 1 {
		t.Fatalf("got %+v, %+v, %v", got, infos, err)
	}
	r := mapped(t, nodes[1], m.Ref(), &got[1], object.Held())
	if syncs(t, r, commit(t, m), 3); got[1].Title != sent.Title {
		t.Fatalf("got %+v", got[1])
	}

	gone := cotest.Peer(t, nodes[0], nodes[2])
	_ = gone.Close()
	is(t, m.Push(bounded(t), "frames", gone), co.ErrPeerLost)
}
