package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

var (
	reverse = co.NewCommand[[]byte, []byte]("reverse")
	refuse  = co.NewCommand[string, struct{}]("refuse")
	note    = co.NewCommand[[]byte, struct{}]("note")
)

// Small ones follow large ones, which they could overtake.
var noteSizes = []int{1, 300 << 10, 10, 1 << 20, 32 << 10, 5}

func (a *app) commands()  { a.talkTo(a.tiles...) }
func (t *tile) commands() { t.talkTo(t.app) }

func (m *member) talkTo(peers ...*co.Peer) {
	notes := map[*co.Peer]chan []byte{}
	for _, p := range peers {
		notes[p] = make(chan []byte, len(noteSizes))
	}
	note.Handle(m.node, func(_ context.Context, from *co.Peer, b []byte) (struct{}, error) {
		notes[from] <- slices.Clone(b)
		return struct{}{}, nil
	})
	reverse.Handle(m.node, func(_ context.Context, _ *co.Peer, b []byte) ([]byte, error) {
		slices.Reverse(b)
		return b, nil
	})
	refuse.Handle(m.node, func(_ context.Context, _ *co.Peer, why string) (struct{}, error) {
		return struct{}{}, fmt.Errorf("%s: %w", why, object.ErrExists)
	})
	m.meet()
	for i, size := range noteSizes {
		check(note.Send(m.ctx, noise(i, size), peers...))
	}
	for _, p := range peers {
		for i, size := range noteSizes {
			want := noise(i, size)
			equal(receive(m, notes[p]), want)
			slices.Reverse(want)
			equal(must(reverse.Call(m.ctx, p, noise(i, size))), want)
		}
		matches(errorOf(refuse.Call(m.ctx, p, "no")), object.ErrExists)
		equal(must(p.Stats(m.ctx)).ID, p.ID())
		must(p.AcquireToken(m.ctx)).Release()
		must(p.Clock(m.ctx))
	}
	m.meet()
}

var (
	pick   = object.NewCommand[int, string]("pick")
	picked = object.NewCommand[string, struct{}]("picked")
)

func collect(into chan string) func(context.Context, *co.Peer, string) (struct{}, error) {
	return func(_ context.Context, from *co.Peer, text string) (struct{}, error) {
		into <- from.Name() + ": " + text
		return struct{}{}, nil
	}
}

func (a *app) objectCommands() {
	master := must(object.Register(a.node, new(1), object.Name("target")))
	pick.Handle(master, func(_ context.Context, from *co.Peer, n int) (string, error) {
		return fmt.Sprint(from.Name(), " picks ", n), nil
	})
	texts := make(chan string, tileCount)
	picked.Handle(master, collect(texts))
	a.meet()
	got := []string{receive(&a.member, texts), receive(&a.member, texts)}
	slices.Sort(got)
	equal(got, []string{"tile0: up", "tile1: up"})
	check(picked.Send(a.ctx, master, "down"))
	a.meet()
	check(master.Close())
}

func (t *tile) objectCommands() {
	replica := must(object.Map(t.ctx, t.node, object.Named("target"), new(int)))
	texts := make(chan string, 1)
	picked.Handle(replica, collect(texts))
	t.meet()
	equal(must(pick.Call(t.ctx, replica, 7)), t.node.Name()+" picks 7")
	check(picked.Send(t.ctx, replica, "up"))
	equal(receive(&t.member, texts), "app: down")
	t.meet()
	matches(errorOf(replica.Sync(t.ctx, object.Next)), object.ErrMasterGone)
	matches(errorOf(pick.Call(t.ctx, replica, 8)), object.ErrMasterGone)
}
