package main

import (
	"slices"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/object"
)

const rounds = 20

func (a *app) barrier() {
	a.lead(must(barrier.New(a.node, 1+tileCount, barrier.Name("swap"))))
}

func (t *tile) barrier() {
	t.follow("swap", func(s barrier.Status) {
		equal(s.Tracker, t.app.ID())
		listed := must(barrier.ListPeer(t.ctx, t.app))
		equal(slices.ContainsFunc(listed, func(l barrier.Status) bool { return l.Ref.ID == s.Ref.ID && l.Round == s.Round }), true)
	})
}

func (a *app) tracker() {
	a.lead(must(barrier.New(a.node, 1+tileCount, barrier.Name("tracked"), barrier.TrackOn(a.tiles[0]))))
}

func (t *tile) tracker() {
	t.follow("tracked", func(s barrier.Status) {
		equal(s.Tracker == t.node.ID(), t.index == 0)
		equal(len(must(barrier.List(t.ctx, t.node))), 1-t.index)
	})
}

// lead enters with the tiles, lowers the height so that they go on alone, and ends the barrier.
func (a *app) lead(b *barrier.Barrier) {
	a.enterTogether(b)
	a.meet()
	check(b.SetHeight(tileCount))
	equal(must(b.Commit(a.ctx)), 2)
	a.meet()
	check(b.Close())
	a.meet()
}

func (t *tile) follow(name string, inspect func(barrier.Status)) {
	b := must(barrier.Map(t.ctx, t.node, object.Named(name)))
	status := t.enterTogether(b)
	equal(status.Master, t.app.ID())
	inspect(status)
	t.meet()
	equal(must(b.Sync(t.ctx, object.Next)), 2)
	equal(b.Height(), tileCount)
	round := must(b.Enter(t.ctx))
	equal([]int{round.Entered, int(round.Version)}, []int{tileCount, 2})
	t.meet()
	matches(errorOf(b.Sync(t.ctx, object.Next)), object.ErrMasterGone)
	t.meet()
}

func (m *member) enterTogether(b *barrier.Barrier) barrier.Status {
	for number := 1; number < rounds; number++ {
		round := must(b.Enter(m.ctx))
		equal([]int{int(round.Number), round.Entered}, []int{number, 1 + tileCount})
	}
	round, values, err := barrier.Gather(m.ctx, b, m.node.Name())
	check(err)
	equal(round.Number, rounds)
	var names []string
	for _, v := range values {
		equal(v.Node == m.node.ID(), v.Value == m.node.Name())
		names = append(names, v.Value)
	}
	slices.Sort(names)
	equal(names, []string{"app", "tile0", "tile1"})

	status := must(b.Status(m.ctx))
	equal([]int{int(status.Round), status.Height, len(status.Waiting)}, []int{rounds + 1, 1 + tileCount, 0})
	equal(len(status.History[0].Arrivals), 1+tileCount)
	return status
}
