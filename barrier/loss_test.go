package barrier_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func TestSurvivorsFailOnce(t *testing.T) {
	for _, how := range []string{"participant closed", "node closed", "cut off"} {
		t.Run(how, func(t *testing.T) {
			everywhere(t, func(r rig) {
				master, tiles, nodes := r.wall(1, 3)
				far, proxy := r.behind(nodes[0], 0)
				victim := r.mapped(far, master.Ref())
				r.together(nil, master, tiles[0], victim)
				pending := r.waiting(tiles[0])
				switch how {
				case "participant closed":
					r.ok(victim.Close())
				case "node closed":
					r.ok(far.Close())
				default:
					proxy.Close()
				}
				for _, err := range []error{pending.wait(), r.start(master).wait()} {
					if r.is(err, barrier.ErrBroken); !strings.Contains(err.Error(), `"far"`) {
						r.Fatalf("%q does not name the node", err)
					}
				}
				r.equal(r.together(nil, master, tiles[0], r.mapped(nodes[1], master.Ref())).Number, uint64(2))
			})
		})
	}
}

func TestLoweringTheHeight(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, _ := r.wall(3, 3)
		r.together(nil, tiles...)

		// Before a member leaves, it breaks nothing.
		r.commit(master, 2)
		r.sync(tiles[0], 2, 2)
		r.sync(tiles[1], 2, 2)
		pending := r.waiting(tiles[0])
		r.ok(tiles[2].Close())
		r.together([]*call{pending}, tiles[1])

		// Afterwards, it passes the broken version.
		r.ok(tiles[1].Close())
		r.is(r.start(tiles[0]).wait(), barrier.ErrBroken)
		pending = r.waiting(tiles[0])
		r.commit(master, 1)
		r.is(pending.wait(), barrier.ErrStale)
		r.sync(tiles[0], object.Head, 3)
		r.together(nil, tiles[0])
	})
}

func TestTheMastersEnd(t *testing.T) {
	for _, how := range []string{"closed", "node closed", "cut off", "frozen"} {
		t.Run(how, func(t *testing.T) {
			everywhere(t, func(r rig) {
				var timeout time.Duration
				if how == "frozen" {
					timeout = 400 * time.Millisecond
				}
				nodes := r.cluster(1, func(_ int, cfg *co.Config) { cfg.PeerTimeout = timeout })
				master := r.create(nodes[0], 3)
				far, proxy := r.behind(nodes[0], timeout)
				tile, own := r.mapped(far, master.Ref()), r.waiting(master)
				r.commit(master, 4)
				pending := r.waiting(tile)
				switch how {
				case "closed":
					r.ok(master.Close())
					r.is(own.wait(), net.ErrClosed)
				case "node closed":
					r.ok(nodes[0].Close())
					r.is(own.wait(), net.ErrClosed)
				case "cut off":
					proxy.Close()
					r.is(own.wait(), barrier.ErrBroken)
				default:
					proxy.Freeze()
					r.is(own.wait(), barrier.ErrBroken)
				}
				r.is(pending.wait(), object.ErrMasterGone)
				r.is(r.start(tile).wait(), object.ErrMasterGone)
				v, err := tile.Sync(r.ctx, object.Newest)
				r.is(err, object.ErrMasterGone)
				r.equal(v, object.Version(2))
			})
		})
	}
}

func TestANameOutlivesItsMaster(t *testing.T) {
	everywhere(t, func(r rig) {
		old, _, nodes := r.wall(1, 1, barrier.Name("swap"))
		r.ok(old.Close())
		_, err := barrier.Map(r.ctx, nodes[1], old.Ref())
		r.is(err, object.ErrNotFound)
		master := r.create(nodes[0], 2, barrier.Name("swap"))
		r.together(nil, master, r.mapped(nodes[1], object.Named("swap")))
	})
}

func TestCloseWakesCalls(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, nodes := r.wall(2, 3)
		for i, closer := range []func() error{tiles[0].Close, nodes[2].Close} {
			pending, synced := r.waiting(tiles[i]), make(chan error)
			go func() {
				_, err := tiles[i].Sync(r.ctx, object.Next)
				synced <- err
			}()
			r.ok(closer())
			r.ok(tiles[i].Close())
			r.is(pending.wait(), net.ErrClosed)
			r.is(<-synced, net.ErrClosed)
			r.is(r.start(tiles[i]).wait(), net.ErrClosed)
			barrier.Ping(r.ctx, r.mapped(nodes[1], master.Ref())) // so that the next entry comes after this loss
		}
		r.ok(master.Close())
		r.is(master.SetHeight(1), net.ErrClosed)
		_, err := master.Commit(r.ctx)
		r.is(err, net.ErrClosed)
	})
}

func TestAReleaseCrossesAWithdrawal(t *testing.T) {
	everywhere(t, func(r rig) {
		master, _, nodes := r.wall(0, 2)
		far, proxy := r.behind(nodes[0], 0)
		tile := r.mapped(far, master.Ref())
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		pending := rig{r.T, r.setup, ctx}.waiting(tile)
		proxy.Freeze()
		missed, err := master.Enter(r.ctx)
		r.ok(err)
		cancel()
		r.is(pending.wait(), context.Canceled)

		next, again := r.waiting(master), r.start(tile)
		proxy.Thaw()
		r.ok(again.wait())
		r.equal(again.round, missed)
		r.equal(r.together([]*call{next}, tile).Number, uint64(2))
	})
}

func TestElasticDropsTheLostAtOnce(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, nodes := r.wall(1, 3, barrier.Elastic(time.Hour))
		far, proxy := r.behind(nodes[0], 0)
		r.together(nil, master, tiles[0], r.mapped(far, master.Ref()))
		proxy.Close()
		r.equal(r.together(nil, master, tiles[0]).Dropped, []co.ID{far.ID()})
		r.ok(tiles[0].Close())
		r.equal(r.together(nil, master).Dropped, []co.ID{nodes[1].ID()})
		r.equal(r.together([]*call{r.waiting(r.mapped(nodes[1], master.Ref()))}, master).Dropped, []co.ID(nil))
	})
}

func TestElasticDropsTheMissingAfterTheGrace(t *testing.T) {
	everywhere(t, func(r rig) {
		const grace = 40 * time.Millisecond
		master, tiles, nodes := r.wall(2, 3, barrier.Elastic(grace))
		r.together(nil, master, tiles[0], tiles[1])
		begin := time.Now()
		r.equal(r.together(nil, master, tiles[0]).Dropped, []co.ID{nodes[2].ID()})
		if took := time.Since(begin); took < grace {
			r.Fatalf("a member was dropped after %v", took)
		}

		// Entries that are each shorter than the grace add up to it.
		round, err := master.Enter(r.briefly())
		for err != nil && r.ctx.Err() == nil {
			round, err = master.Enter(r.briefly())
		}
		r.equal(round.Dropped, []co.ID{nodes[1].ID()})
		r.equal(r.together(nil, master).Dropped, []co.ID(nil))

		// Whoever enters is a member again, so it is the master's turn to be missing.
		r.equal(r.together(nil, tiles[1]).Dropped, []co.ID{nodes[0].ID()})
	})
}
