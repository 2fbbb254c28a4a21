package barrier_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/object"
)

func TestRoundsGoOnWithoutTheMastersNode(t *testing.T) {
	everywhere(t, func(r rig) {
		keeper := r.cluster(1)[0]
		app, proxy := r.behind(keeper, 0)
		master := r.create(app, 3, barrier.Name("swap"), barrier.TrackOn(app.Peers()[0]))
		// This node knows only the master's.
		tile := r.cluster(1, func(_ int, cfg *co.Config) { cfg.Join = []string{app.Addr()} })[0]
		a, b, c := r.mapped(tile, object.Named("swap")), r.mapped(keeper, master.Ref()), r.mapped(app, object.Named("swap"))
		r.equal(a.Ref(), master.Ref())
		r.together(nil, a, b, c)
		r.together(nil, a, b, master)

		v := r.commit(master, 2)
		r.equal([]any{v, master.Height(), r.commit(master, 2)}, []any{object.Version(2), 2, v})
		proxy.Freeze()
		r.sync(a, object.Newest, v)
		r.sync(b, object.Head, v)
		r.equal(r.together(nil, a, b).Version, v)
		s, err := a.Status(r.ctx)
		r.ok(err)
		r.equal([]co.ID{s.Master, s.Tracker}, []co.ID{app.ID(), keeper.ID()})

		r.ok(master.SetHeight(4))
		_, err = master.Commit(r.briefly())
		r.is(err, context.DeadlineExceeded)
		proxy.Thaw()
		r.equal(r.commit(master, 4), v+1)
		s, err = master.Status(r.ctx)
		r.ok(err)
		r.equal(s.Height, 4)
	})
}

func TestTheEndOfMasterOrTrackerEndsTheBarrier(t *testing.T) {
	everywhere(t, func(r rig) {
		for _, end := range []string{"master", "master's node", "tracker's node", "link"} {
			nodes := r.cluster(2)
			keeper := nodes[0]
			app, proxy := r.behind(keeper, 0)
			master := r.create(app, 3, barrier.Name("swap"), barrier.TrackOn(app.Peers()[0]))
			tile, beside := r.mapped(nodes[1], object.Named("swap")), r.mapped(app, master.Ref())
			r.together(nil, master, tile, beside)
			pending := r.waiting(tile)
			switch end {
			case "master":
				r.ok(master.Close())
			case "master's node":
				r.ok(app.Close())
			case "tracker's node":
				r.ok(keeper.Close())
			case "link":
				proxy.Cut()
			}
			r.is(pending.wait(), object.ErrMasterGone)
			if end != "tracker's node" {
				list, err := barrier.List(r.ctx, keeper)
				r.ok(err)
				r.equal(len(list), 0)
			}
			if !strings.HasPrefix(end, "master") {
				r.is(r.start(master).wait(), object.ErrMasterGone)
				_, err := master.Commit(r.ctx)
				r.is(err, object.ErrMasterGone)
			}
			if end != "master's node" {
				r.is(r.start(beside).wait(), object.ErrMasterGone)
				r.create(app, 1, barrier.Name("swap"))
			}
		}
	})
}

// withoutBarriers starts a node as the first release does in a program that does not import the package.
func (r rig) withoutBarriers(name string) *node.Node {
	cfg := *node.Of(r.cluster(1)[0]).Config()
	cfg.Name, cfg.Logger = name, slog.New(slog.DiscardHandler)
	n, err := node.Start(r.ctx, cfg, func(n *node.Node) {
		n.Serve(wire.Directory, directory.New(n))
		n.Serve(wire.Commands, command.New(n))
	})
	r.ok(err)
	r.Cleanup(n.Close)
	return n
}

func TestTrackOnRefuses(t *testing.T) {
	r := rig{t, setups[0], t.Context()}
	nodes := r.cluster(2)
	refused := func(n *co.Node, p *co.Peer, want string) error {
		t.Helper()
		_, err := barrier.New(n, 2, barrier.Name("swap"), barrier.TrackOn(p))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
		return err
	}
	keeper := cotest.Peer(t, nodes[0], nodes[1])
	_ = refused(nodes[0], nil, "nil")
	_ = refused(nodes[1], keeper, "peer of another node")

	bare := r.withoutBarriers("bare")
	p, err := nodes[0].Connect(r.ctx, bare.Addr())
	r.ok(err)
	_ = refused(nodes[0], p, `"bare" cannot track it: its program does not import`)
	list, err := barrier.ListPeer(r.ctx, p)
	r.ok(err)
	r.equal(len(list), 0)

	master := r.create(nodes[0], 2, barrier.Name("swap"), barrier.TrackOn(keeper), barrier.Elastic(time.Hour))
	r.is(refused(nodes[0], keeper, "swap"), object.ErrExists)
	barrier.Ping(r.ctx, master)
	list, err = barrier.List(r.ctx, nodes[1])
	r.ok(err)
	r.equal(len(list), 1)
	r.equal([]any{list[0].Ref, list[0].Grace}, []any{master.Ref(), time.Hour})

	far, proxy := r.behind(nodes[1], 300*time.Millisecond)
	frozen := far.Peers()[0]
	proxy.Freeze()
	r.is(refused(far, frozen, "node1"), object.ErrMasterGone)
}

func TestMapNamesATrackerOutOfReach(t *testing.T) {
	r := rig{t, setups[0], t.Context()}
	nodes := r.cluster(2)
	master := r.create(nodes[0], 2, barrier.Name("swap"), barrier.TrackOn(cotest.Peer(t, nodes[0], nodes[1])))
	r.ok(nodes[1].Unlisten(nodes[1].Addr()))
	tile := r.cluster(1, func(_ int, cfg *co.Config) { cfg.Join = []string{nodes[0].Addr()} })[0]
	_, err := barrier.Map(r.ctx, tile, master.Ref())
	r.is(err, object.ErrMasterGone)
	r.equal(strings.Contains(err.Error(), "reach its tracker"), true)
}

// A lapsed context has ended, but has woken nobody yet.
type lapsed struct{ context.Context }

func (lapsed) Err() error { return context.DeadlineExceeded }

func TestMapByNameReportsItsContextWhenTheMasterGoesAtTheDeadline(t *testing.T) {
	r := rig{t, setups[0], t.Context()}
	nodes := r.cluster(2)
	r.create(nodes[0], 2, barrier.Name("swap"), barrier.TrackOn(cotest.Peer(t, nodes[0], nodes[1])))
	r.ok(nodes[1].Unlisten(nodes[1].Addr()))
	tile := r.cluster(1, func(_ int, cfg *co.Config) { cfg.Join = []string{nodes[0].Addr()} })[0]
	_, err := barrier.Map(lapsed{r.ctx}, tile, object.Named("swap"))
	r.is(err, object.ErrNotFound, context.DeadlineExceeded)
	r.equal(strings.Contains(err.Error(), "reach its tracker"), true)
}
