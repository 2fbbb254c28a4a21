package barrier_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/testlog"
	"github.com/collage/collage/object"
)

// statusWhen asks until cond holds, or the test's context ends.
func (r rig) statusWhen(b *barrier.Barrier, cond func(barrier.Status) bool) barrier.Status {
	r.Helper()
	for {
		status, err := b.Status(r.ctx)
		if r.ok(err); cond(status) {
			return status
		}
	}
}

func named(list []barrier.Participant) (names []string) {
	for _, p := range list {
		names = append(names, p.Name)
	}
	return names
}

func TestStatusTellsWhoWaitsAndWhoIsMissing(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, nodes := r.wall(3, 2, barrier.Name("swap"))
		var last barrier.Round
		for range 70 {
			last = r.together([]*call{r.waiting(tiles[0])}, tiles[1])
		}
		pending := r.waiting(tiles[0])
		for _, b := range append(tiles, master) {
			s, err := b.Status(r.ctx)
			r.ok(err)
			r.equal([]any{s.Ref, s.Height, s.Round, s.Master, s.Tracker}, []any{master.Ref(), 2, uint64(71), nodes[0].ID(), nodes[0].ID()})
			r.equal([][]string{named(s.Waiting), named(s.Missing), named(s.Idle)}, [][]string{{"node1"}, {"node2"}, {"node3"}})
			if w := s.Waiting[0]; w.Late != 0 || s.Missing[0].Late <= 0 || w.Version != 1 || w.Since.Before(last.Time) || w.Since.After(s.Time) {
				r.Fatalf("waiting: %+v; missing: %+v", s.Waiting, s.Missing)
			}
			r.equal(len(s.History), 64)
			for i, h := range s.History {
				first, second := h.Arrivals[0], h.Arrivals[1]
				r.equal([]any{h.Round.Number, first.Participant, first.Name, second.Node}, []any{uint64(7 + i), s.Waiting[0].Number, "node1", nodes[2].ID()})
				if first.Time.After(second.Time) || !second.Time.Equal(h.Round.Time) {
					r.Fatalf("the times are out of order: %+v", h)
				}
			}
			r.equal(s.History[63].Round.Time.Equal(last.Time), true)
		}
		r.ok(master.Close())
		r.is(pending.wait(), object.ErrMasterGone)
		_, err := tiles[2].Status(r.ctx)
		r.is(err, object.ErrMasterGone)
		_, err = master.Status(r.ctx)
		r.is(err, net.ErrClosed)
	})
}

func TestCloseWakesStatus(t *testing.T) {
	r := rig{t, setups[0], t.Context()}
	app := r.cluster(1)[0]
	far, proxy := r.behind(app, 0)
	tile := r.mapped(far, r.create(app, 2).Ref())
	proxy.Freeze()
	defer proxy.Thaw()
	_, err := tile.Status(r.briefly())
	r.is(err, context.DeadlineExceeded)
	time.AfterFunc(10*time.Millisecond, func() { _ = tile.Close() })
	_, err = tile.Status(r.ctx)
	r.is(err, net.ErrClosed)
}

func TestListTakesNoPart(t *testing.T) {
	r := rig{t, setups[0], t.Context()}
	nodes := r.cluster(2)
	b, a := r.create(nodes[0], 2, barrier.Name("b")), r.create(nodes[0], 3, barrier.Name("a"), barrier.Elastic(time.Second))
	r.ok(r.create(nodes[0], 1).Close())
	far, err := barrier.ListPeer(r.ctx, cotest.Peer(t, nodes[1], nodes[0]))
	r.ok(err)
	near, err := barrier.List(r.ctx, nodes[0])
	r.ok(err)
	for _, list := range [][]barrier.Status{near, far} {
		r.equal(len(list), 2)
		r.equal([]any{list[0].Ref, list[0].Grace, list[1].Ref, len(list[1].Idle)}, []any{a.Ref(), time.Second, b.Ref(), 0})
	}
	r.ok(nodes[0].Close())
	_, err = barrier.List(r.ctx, nodes[0])
	r.is(err, net.ErrClosed)
}

func TestAStuckRoundIsLoggedOnce(t *testing.T) {
	r := rig{t, setups[0], t.Context()}
	var log testlog.Log
	nodes := r.cluster(3, func(_ int, cfg *co.Config) { cfg.Logger = log.Logger() })
	const patience = 100 * time.Millisecond
	barrier.SetStuckAfter(nodes[0], patience)
	r.together(nil, r.create(nodes[0], 1, barrier.Name("quiet")))
	master := r.create(nodes[0], 2, barrier.Name("swap"))
	prompt, slow := r.mapped(nodes[1], master.Ref()), r.mapped(nodes[2], master.Ref())

	first := r.waiting(prompt)
	if line := log.Await(r.ctx, "round=1 "); !strings.Contains(line, "idle=node2 waiting=node1") {
		t.Fatal(line)
	}
	r.together([]*call{first}, slow)

	// Entries that time out and come back are one wait.
	for begin := time.Now(); time.Since(begin) < 4*patience || len(log.Lines("round=2 ")) == 0; {
		_, err := prompt.Enter(r.briefly())
		r.is(err, context.DeadlineExceeded)
	}
	if lines := log.Lines("stuck"); len(lines) != 2 || !strings.Contains(lines[1], "barrier=swap round=2 version=1 height=2 missing=node2") {
		t.Fatal(lines)
	}
}
