package barrier_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/testutil/linktest"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
)

// patient lets a link stay frozen for as long as a test needs.
func patient(_ int, cfg *co.Config) { cfg.PeerTimeout, cfg.Spin = time.Minute, -1 }

// blocked starts a call, and returns once that is about to sleep on its context.
func (r rig) blocked(call func(context.Context) error) <-chan error {
	r.Helper()
	return waittest.Blocked(r.ctx, r, call)
}

func (r rig) postsLittle(to *co.Peer, f func()) {
	r.Helper()
	before := linktest.Posted(to)
	f()
	if more := linktest.Posted(to) - before; more > linktest.Slack {
		r.Fatalf("%d more bytes wait for a congested link", more)
	}
}

func failure[T any](_ T, err error) error { return err }

func TestCallsThatGiveUpDoNotFloodALink(t *testing.T) {
	r := rig{t, setups[0], t.Context()}
	keeper := r.cluster(1, patient)[0]
	far, proxy := r.behind(keeper, time.Minute)
	tracker := cotest.Peer(t, far, keeper)
	master := r.create(far, 2, barrier.TrackOn(tracker))
	closing := r.mapped(far, master.Ref())
	r.ok(master.SetHeight(1))
	proxy.Freeze()
	linktest.Congest(t, tracker)
	r.postsLittle(tracker, func() {
		for range 50_000 {
			r.is(failure(master.Enter(waittest.Impatient(r.ctx))), context.Canceled)
			r.is(failure(master.Sync(waittest.Impatient(r.ctx), object.Newest)), context.Canceled)
			r.is(failure(master.Commit(waittest.Impatient(r.ctx))), context.Canceled)
		}
	})
	closed := r.blocked(func(ctx context.Context) error { return failure(closing.Sync(ctx, object.Newest)) })
	r.ok(closing.Close())
	r.is(<-closed, net.ErrClosed)
	proxy.Thaw()
	r.equal(r.commit(master, 1), object.Version(2))
	r.together(nil, master)
}

func TestCommitsWaitForACongestedParticipantAndRoundsDoNot(t *testing.T) {
	for _, delegated := range []bool{false, true} {
		r := rig{t, setups[0], t.Context()}
		nodes := r.cluster(2, patient)
		keeper, app := nodes[0], nodes[0]
		if delegated {
			app = nodes[1]
		}
		master := r.create(app, 2, barrier.TrackOn((*co.Peer)(node.Of(app).Peer(keeper.ID()).Handle())))
		far, proxy := r.behind(keeper, time.Minute)
		slow, near := r.mapped(far, master.Ref()), r.mapped(nodes[1], master.Ref())
		proxy.Freeze()
		r.equal(r.commit(master, 3), object.Version(2)) // a link that is only frozen holds up nothing
		r.equal(r.commit(master, 2), object.Version(3))
		linktest.Congest(t, cotest.Peer(t, keeper, far))

		const limit = 4096
		for i := range limit {
			r.ok(master.SetHeight(3 + i%2))
			r.is(failure(master.Commit(waittest.Impatient(r.ctx))), context.Canceled)
		}
		r.is(failure(master.Commit(r.ctx)), co.ErrOverloaded)
		r.sync(near, object.Newest, 3)
		r.together(nil, master, near)
		proxy.Thaw()
		r.sync(slow, 3+limit, 3+limit)
		r.equal([]any{slow.Height(), r.commit(master, 4)}, []any{4, object.Version(3 + limit)})
	}
}

func TestARoundIsNotRepeatedOnACongestedLink(t *testing.T) {
	r := rig{t, setups[0], t.Context()}
	keeper := r.cluster(1, patient)[0]
	far, proxy := r.behind(keeper, time.Minute)
	master := r.create(keeper, 2)
	tile := r.mapped(far, master.Ref())
	pending, toFar := r.waiting(tile), cotest.Peer(t, keeper, far)
	proxy.Freeze()
	linktest.Congest(t, toFar)
	_, _, err := barrier.Gather(r.ctx, master, make([]byte, 1000))
	r.ok(err)
	// The proxy freezes both ways, so these stand for the tile's entries that have not seen the round.
	r.postsLittle(toFar, func() {
		for ticket := range uint64(2000) {
			linktest.Receive(toFar, wire.BarrierKinds+2, wire.Fields{}.Uint(1).Uint(1).Uint(2+ticket).Uint(0).Uint(0))
		}
	})
	proxy.Thaw()
	r.ok(pending.wait())
}

// A counted context counts how often calls go to sleep on it.
type counted struct {
	context.Context
	sleeps *atomic.Int64
}

func (c counted) Done() <-chan struct{} {
	c.sleeps.Add(1)
	return c.Context.Done()
}

func TestAVersionWakesOnlyItsOwnSyncs(t *testing.T) {
	r := rig{t, setups[0], t.Context()}
	master, tiles, _ := r.wall(1, 1)
	const calls = 500
	var sleeps atomic.Int64
	var results []<-chan error
	for i := range object.Version(calls) {
		results = append(results, r.blocked(func(ctx context.Context) error { return failure(tiles[0].Sync(counted{ctx, &sleeps}, 2+i)) }))
	}
	for i, result := range results {
		r.commit(master, 2+i)
		r.ok(<-result)
	}
	r.equal(sleeps.Load(), int64(calls))
}
