package main

import (
	"context"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func (a *app) lookups() {
	a.meet()
	for i := range tileCount {
		var got string
		must(object.Fetch(a.ctx, a.node, object.Named("of "+tileName(i)), &got))
		equal(got, tileName(i))
	}
	a.meet()
}

// Each lookup is made by a new node, which can find the other tile only through the application.
func (t *tile) lookups() {
	other := tileName(1 - t.index)
	fetch := func(ref object.Ref, into any) {
		n := t.visitor(t.cfg.Join...)
		defer n.Close()
		must(object.Fetch(t.ctx, n, ref, into))
	}
	texts := make(chan string, 2)
	for _, name := range []string{"of " + other, "newcomer of " + other} {
		n := t.visitor(t.cfg.Join...)
		defer n.Close()
		ctx := &watched{Context: t.ctx, waiting: make(chan struct{}, 1)}
		go func() {
			var text string
			must(object.Fetch(ctx, n, object.Named(name), &text))
			texts <- text
		}()
		receive(&t.member, ctx.waiting)
		// This takes a deep query's whole way, so the one above has all but certainly missed.
		matches(errorOf(object.Fetch(t.ctx, n, object.Ref{ID: uuid.New()}, new(string))), object.ErrNotFound)
	}
	t.meet()

	own := tileName(t.index)
	unnamed := must(object.Register(t.node, &t.index)).Ref()
	must(object.Register(t.node, &[2]co.ID{t.node.ID(), unnamed.ID}, object.Name("ids of "+own)))
	must(object.Register(t.node, &own, object.Name("of "+own)))
	equal(receive(&t.member, texts), other)

	var ids [2]co.ID
	var index int
	fetch(object.Named("ids of "+other), &ids)
	fetch(object.Ref{ID: ids[1]}, &index)
	equal(index, 1-t.index)
	n := t.visitor(t.cfg.Join...)
	defer n.Close()
	equal(must(n.ConnectID(t.ctx, ids[0])).Name(), other)

	newcomer := t.visitor()
	defer newcomer.Close()
	must(object.Register(newcomer, &own, object.Name("newcomer of "+own)))
	must(newcomer.Connect(t.ctx, t.cfg.Join[0]))
	equal(receive(&t.member, texts), other)
	t.meet()
}

func (t *tile) visitor(join ...string) *co.Node {
	return must(co.Start(t.ctx, co.Config{Name: "visitor", Join: join, Secret: t.cfg.Secret, PeerTimeout: t.cfg.PeerTimeout}))
}

// A watched context tells when somebody is about to sleep on it.
type watched struct {
	context.Context
	waiting chan struct{}
}

func (w *watched) Done() <-chan struct{} {
	select {
	case w.waiting <- struct{}{}:
	default:
	}
	return w.Context.Done()
}
