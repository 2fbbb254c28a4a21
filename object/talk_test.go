package object_test

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/object"
)

func TestTheMasterAppliesReplicaCommitsWhenItChooses(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	ctx := bounded(t)
	var sent, a, b frame
	m := register(t, nodes[0], &sent)
	local, remote := mapped(t, nodes[0], m.Ref(), &a, object.Writable()), mapped(t, nodes[1], m.Ref(), &b, object.Writable())
	applies := func(v object.Version, want int) {
		t.Helper()
		if n, err := m.Sync(ctx, v); n != want || err != nil {
			t.Fatalf("applied %d, %v; want %d", n, err, want)
		}
	}
	propose := func(r *object.Replica) {
		t.Helper()
		if err := r.Commit(ctx); err != nil {
			t.Fatal(err)
		}
	}
	propose(remote) // no change
	applies(object.Head, 0)
	_, err := m.Sync(briefly(t), object.Next)
	is(t, err, context.DeadlineExceeded)

	a.Number, b.Title = 5, "from b"
	propose(local)
	propose(remote)
	if <-m.Changed(); sent.Number != 0 {
		t.Fatal("the master's value changed outside Sync")
	}
	if applies(object.Next, 1); sent.Number != 5 || sent.Title != "" {
		t.Fatalf("the master has %+v", sent)
	}
	if applies(object.Head, 1); sent.Title != "from b" {
		t.Fatalf("the master has %+v", sent)
	}
	sent.Title = "" // overruled, so no difference tells the replica
	v := commit(t, m)
	if syncs(t, remote, v, 2); b.Number != 5 || b.Title != "" {
		t.Fatalf("the replica has %+v", b)
	}

	_ = m.Close()
	b.Number++
	is(t, remote.Commit(ctx), object.ErrMasterGone)
	_, err = m.Sync(ctx, object.Next)
	is(t, err, net.ErrClosed)
}

func TestReplicaCommitsThatCannotBeTaken(t *testing.T) {
	nodes := cotest.Cluster(t, 2, func(_ int, cfg *co.Config) { cfg.Limits.Backlog = 100 })
	ctx := bounded(t)
	var sent struct{ Number int8 }
	var got, other frame
	m := register(t, nodes[0], &sent)
	if err := mapped(t, nodes[1], m.Ref(), &other).Commit(ctx); err == nil || !strings.Contains(err.Error(), "Writable") {
		t.Fatalf("got %v", err)
	}
	r := mapped(t, nodes[1], m.Ref(), &got, object.Writable())
	if got.Number = 300; r.Commit(ctx) != nil {
		t.Fatal("the first commit was refused")
	}
	got.Number = 3
	is(t, r.Commit(ctx), co.ErrOverloaded)
	_, err := m.Sync(ctx, object.Head)
	if is(t, err, object.ErrType); !strings.Contains(err.Error(), "node1") {
		t.Fatalf("%v does not name the node", err)
	}
	if err := r.Commit(ctx); err != nil {
		t.Fatal(err)
	}
	if n, err := m.Sync(ctx, object.Next); n != 1 || err != nil || sent.Number != 3 {
		t.Fatalf("applied %d, %v, to get %d", n, err, sent.Number)
	}
}

func TestCommandsReachAnObjectsInstances(t *testing.T) {
	nodes := cotest.Cluster(t, 2, func(_ int, cfg *co.Config) { cfg.PeerTimeout = time.Second })
	ctx := bounded(t)
	pick := object.NewCommand[int, string]("pick")
	m, other := register(t, nodes[0], &frame{}), register(t, nodes[0], &frame{})
	heard := make(chan string, 8)
	listen := func(on object.Instance, name string) {
		pick.Handle(on, func(_ context.Context, from *co.Peer, _ int) (string, error) {
			heard <- name + " from " + from.Name()
			return name, nil
		})
	}
	hear := func(want ...string) {
		t.Helper()
		var got []string
		for range want {
			got = append(got, <-heard)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("heard %q, want %q", got, want)
		}
	}
	replicas := []*object.Replica{
		mapped(t, nodes[0], m.Ref(), &frame{}), mapped(t, nodes[1], m.Ref(), &frame{}), mapped(t, nodes[1], m.Ref(), &frame{}),
	}
	stranger := mapped(t, nodes[1], other.Ref(), &frame{})
	listen(m, "master")
	listen(stranger, "stranger")
	for i, r := range replicas {
		listen(r, "abc"[i:i+1])
	}

	if got, err := pick.Call(ctx, replicas[1], 1); got != "master" || err != nil || pick.Send(ctx, replicas[0], 1) != nil {
		t.Fatalf("got %q, %v", got, err)
	}
	hear("master from node0", "master from node1")
	if err := pick.Send(ctx, m, 2); err != nil {
		t.Fatal(err)
	}
	hear("a from node0", "b from node0", "c from node0")

	_, err := pick.Call(ctx, stranger, 3)
	is(t, err, co.ErrNoHandler)
	_ = m.Close()
	_, err = pick.Call(ctx, replicas[1], 4)
	is(t, err, object.ErrMasterGone)
	is(t, pick.Send(ctx, m, 5), net.ErrClosed)
}

func TestListShowsEachReplicasLag(t *testing.T) {
	t.Parallel()
	app := start(t, co.Config{Name: "app"})
	tile, proxy := behind(t, app, co.Config{Name: "tile"})
	sent := frame{Pixels: make([]byte, 50_000)}
	m := register(t, app, &sent, object.Name("frame"), object.Keep(1))
	register(t, app, &frame{}, object.Name("another"))
	mapped(t, tile, m.Ref(), &frame{})
	lively := mapped(t, tile, m.Ref(), &frame{})
	count(t, m, &sent, 4)
	syncs(t, lively, 4, 4)

	infos, err := object.ListPeer(bounded(t), cotest.Peer(t, tile, app))
	if err != nil || len(infos) != 2 || infos[0].Ref.Name != "another" {
		t.Fatalf("got %+v, %v", infos, err)
	}
	want := []object.ReplicaInfo{{Node: tile.ID(), Name: "tile", Version: 1, Lag: 4}, {Node: tile.ID(), Name: "tile", Version: 4, Lag: 1}}
	if got := infos[1]; got.Ref != m.Ref() || got.Oldest != 4 || got.Size/10_000 != 5 || !slices.Equal(got.Replicas, want) {
		t.Fatalf("got %+v", got)
	}

	proxy.Freeze()
	want[0].Silent, want[1].Silent = true, true
	if infos, err = object.List(bounded(t), app); err != nil || !slices.Equal(infos[1].Replicas, want) {
		t.Fatalf("with a frozen node: %+v, %v", infos, err)
	}
	proxy.Thaw()
}

func TestListingANilPeerIsAnError(t *testing.T) {
	mentions(t, errorOf(object.ListPeer(bounded(t), nil)), "the peer is nil")
}
