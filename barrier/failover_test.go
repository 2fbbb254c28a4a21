package barrier_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/lineage"
	"github.com/collage/collage/internal/testutil/nettrap"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
)

// A pair is an application with a standby on the first of the star's nodes, and three tiles that follow.
type pair struct {
	rig
	*nettrap.Star
	master, standby *barrier.Barrier
	tiles           []*barrier.Barrier
}

func newPair(t *testing.T, height int, opts ...barrier.Option) *pair {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	p := &pair{rig: rig{t, setups[0], ctx}, Star: nettrap.NewStar(t, "standby", "a", "b", "c")}
	p.master = p.create(p.App, height, append(opts, barrier.Name("swap"), barrier.Epoch(1))...)
	p.standby = p.follower(p.Nodes[0], barrier.Standby())
	for _, n := range p.Nodes[1:] {
		p.tiles = append(p.tiles, p.follower(n, barrier.Follow()))
		cotest.Peer(t, p.Nodes[0], n)
	}
	return p
}

func (r rig) follower(n *co.Node, role barrier.MapOption) *barrier.Barrier {
	r.Helper()
	b, err := barrier.Map(r.ctx, n, object.Named("swap"), role)
	r.ok(err)
	return b
}

func (r rig) says(err error, want string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		r.Fatalf("the error is %v; want it to say %q", err, want)
	}
}

func TestAWaitingEntryIsAnsweredByTheSuccessor(t *testing.T) {
	for name, end := range map[string]func(*pair){
		"killed": (*pair).Kill, "frozen": (*pair).Freeze, "closed": func(p *pair) { _ = p.master.Close() }, "running": func(*pair) {},
	} {
		for kind, opts := range map[string][]barrier.Option{"strict": nil, "elastic": {barrier.Elastic(time.Hour)}} {
			t.Run(name+" "+kind, func(t *testing.T) {
				t.Parallel()
				p := newPair(t, 4, opts...)
				p.together(nil, append(p.tiles, p.master)...)
				calls := []*call{p.waiting(p.tiles[0]), p.waiting(p.tiles[1]), p.waiting(p.tiles[2])}
				barrier.Ping(p.ctx, p.standby)
				end(p)
				p.ok(p.standby.Promote(p.ctx, 2))
				round := p.together(calls, p.standby) // which has taken the master's place
				p.equal([]any{round.Number, round.Version, round.Dropped}, []any{uint64(2), object.First, []co.ID(nil)})
				p.equal([]any{p.tiles[0].Ref(), p.tiles[0].Epoch(), p.standby.Ref()}, []any{p.master.Ref(), uint64(2), p.master.Ref()})

				p.equal(p.commit(p.standby, 2), object.Version(lineage.Stride+2))
				p.sync(p.tiles[0], object.Next, lineage.Stride+2)
				if name == "running" {
					_, err := p.master.Enter(p.ctx)
					p.is(err, object.ErrSuperseded)
				}
			})
		}
	}
}

func TestADeadProjectorDoesNotStopTheSuccessor(t *testing.T) {
	for _, when := range []string{"before", "with the master", "after"} {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			p := newPair(t, 3, barrier.Elastic(time.Hour))
			p.together(nil, p.tiles...)
			if when == "before" {
				p.ok(p.Nodes[3].Close())
				p.together(nil, p.tiles[:2]...)
			}
			barrier.Ping(p.ctx, p.standby)
			if p.Kill(); when == "with the master" {
				p.ok(p.Nodes[3].Close())
			}
			p.ok(p.standby.Promote(p.ctx, 2))
			p.ok(p.Nodes[3].Close())
			round := p.together(nil, p.tiles[:2]...)
			p.equal(len(round.Dropped) == 0, when == "before")
		})
	}
}

// The master has died after it had released one tile, and the standby may not have heard of that round either.
func TestARoundThatWasHalfReleasedIsReturnedOnceToEach(t *testing.T) {
	for _, deaf := range [][]int{{2, 3}, {0, 2, 3}} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			p := newPair(t, 3)
			p.together(nil, p.tiles...)
			calls := []*call{p.waiting(p.tiles[1]), p.waiting(p.tiles[2])}
			barrier.Ping(p.ctx, p.standby)
			for _, i := range deaf {
				p.Proxies[i].Freeze()
			}
			half, values, err := barrier.Gather(p.ctx, p.tiles[0], "first")
			if p.ok(err); deaf[0] != 0 {
				barrier.Ping(p.ctx, p.standby)
			}
			p.equal(len(values), 1)
			p.ok(p.standby.Promote(p.ctx, 2))
			for _, c := range calls {
				p.ok(c.wait())
				p.equal(c.round, half)
			}
			p.equal(p.together(nil, p.tiles...).Number, half.Number+1)
		})
	}
}

func TestRoundsAndVersionsDoNotGoBackAfterAStandbyThatWasBehind(t *testing.T) {
	t.Parallel()
	p := newPair(t, 3)
	p.Proxies[0].Freeze()
	p.commit(p.master, 2)
	for _, b := range p.tiles {
		p.sync(b, object.Next, 2)
	}
	for range 5 {
		p.together(nil, p.tiles[:2]...)
	}
	p.Kill()
	p.ok(p.standby.Promote(p.ctx, 2))
	round := p.together(nil, p.tiles...)
	p.equal([]any{round.Number, round.Version, p.tiles[0].Height()}, []any{uint64(6), object.Version(lineage.Stride + 1), 3})
}

func TestHeightsThatAreAheadSurviveAPromotion(t *testing.T) {
	t.Parallel()
	p := newPair(t, 3)
	p.commit(p.master, 2)
	p.commit(p.master, 1)
	barrier.Ping(p.ctx, p.standby)
	p.Kill()
	p.ok(p.standby.Promote(p.ctx, 2))
	p.equal(p.standby.Version(), object.Version(3))
	for v := range object.Version(3) {
		for _, b := range p.tiles[:3-v] {
			p.sync(b, v+1, v+1)
		}
		p.equal(p.together(nil, p.tiles[:3-v]...).Version, v+1)
	}
}

func TestAFollowerTakesARestartedBarrier(t *testing.T) {
	everywhere(t, func(r rig) {
		nodes := r.cluster(3)
		master := r.create(nodes[0], 1, barrier.Name("swap"))
		tile := r.follower(nodes[1], barrier.Follow())
		r.together(nil, tile)
		r.together(nil, tile)
		r.ok(master.Close())
		waittest.Eventually(r.T, "the loss to show", func() bool { return !tile.HasMaster() })
		r.sync(tile, object.Head, 1)
		_, err := tile.Enter(r.briefly())
		r.is(err, context.DeadlineExceeded)
		_, err = tile.Status(r.ctx)
		r.is(err, object.ErrMasterGone)

		entry := r.start(tile)
		master = r.create(nodes[0], 2, barrier.Name("swap"), barrier.TrackOn(cotest.Peer(r.T, nodes[0], nodes[2])), barrier.Epoch(4))
		r.equal(r.together([]*call{entry}, master).Number, uint64(1))
		r.equal([]any{tile.Ref(), tile.HasMaster(), tile.Epoch()}, []any{master.Ref(), true, uint64(4)})

		// A standby gets its record from the tracker, wherever that is.
		standby := r.follower(nodes[2], barrier.Standby())
		status, err := tile.Status(r.ctx)
		r.ok(err)
		r.equal([]any{status.Epoch, status.Standbys, len(status.Idle)}, []any{uint64(4), []barrier.StandbyInfo{{Node: nodes[2].ID(), Name: "node2"}}, 0})
		r.ok(standby.Promote(r.ctx, 5))
		r.equal(r.together(nil, tile, standby).Number, uint64(2))

		r.ok(standby.Close())
		waiting := waittest.Blocked(r.ctx, r.T, func(ctx context.Context) error { _, err := tile.Sync(ctx, 1<<50); return err })
		r.ok(nodes[1].Close())
		r.is(<-waiting, net.ErrClosed)
	})
}

func TestAWallStartsWithATileAbsent(t *testing.T) {
	everywhere(t, func(r rig) {
		nodes := r.cluster(3)
		const within = 50 * time.Millisecond
		for _, opts := range [][]barrier.Option{nil, {barrier.TrackOn(cotest.Peer(r.T, nodes[0], nodes[2]))}} {
			master := r.create(nodes[0], 3, append(opts, barrier.Elastic(time.Hour), barrier.StartWithin(within))...)
			began := time.Now()
			if r.together(nil, master); time.Since(began) < within {
				r.Fatalf("the round went after %v", time.Since(began))
			}
			r.together([]*call{r.waiting(r.mapped(nodes[1], master.Ref()))}, master)
		}
	})
}

func TestFailoverRefusesBadInput(t *testing.T) {
	t.Parallel()
	p := newPair(t, 1)
	p.says(p.tiles[0].Promote(p.ctx, 2), "not mapped as a Standby")
	p.says(p.standby.Promote(p.ctx, 1), "the epoch 1 is not above 1")
	if err := p.standby.Promote(p.ctx, 1); !errors.Is(err, object.ErrSuperseded) {
		t.Errorf("an epoch that is too low gives %v", err)
	}
	for want, opts := range map[string][]barrier.Option{
		"needs a Name": {barrier.Epoch(1)}, "needs an Elastic": {barrier.StartWithin(1)}, "positive": {barrier.Elastic(1), barrier.StartWithin(0)},
	} {
		_, err := barrier.New(p.App, 1, opts...)
		p.says(err, want)
	}
	_, err := barrier.Map(p.ctx, p.Nodes[1], p.create(p.App, 1).Ref(), barrier.Follow())
	p.says(err, "no name")

	p.ok(p.standby.Promote(p.ctx, 2))
	p.says(p.standby.Promote(p.ctx, 3), "has been promoted")
	late := p.create(p.Nodes[0], 1, barrier.Name("swap"), barrier.Epoch(1))
	_, err = late.Sync(p.ctx, object.Newest)
	p.is(err, object.ErrSuperseded)
	p.ok(late.Close())
	p.together(nil, p.tiles[0])
}
