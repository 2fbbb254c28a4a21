package main

import (
	"context"

	"github.com/collage/collage/object"
)

// A counter's value is its version.
func (a *app) history() {
	n := 1
	master := must(object.Register(a.node, &n, object.Name("counter"), object.Keep(3)))
	for _, last := range []int{10, 20} {
		for n < last {
			n++
			must(master.Commit(a.ctx))
		}
		a.meet()
		a.meet()
	}
}

func (t *tile) history() {
	t.meet()
	ref := object.Named("counter")
	var every, latest int
	oldest := named(must(object.ListPeer(t.ctx, t.app)), "counter").Oldest
	equal(oldest, 7)
	replica := must(object.Map(t.ctx, t.node, ref.At(object.Oldest), &every))
	equal(every, 7)
	matches(errorOf(object.Fetch(t.ctx, t.node, ref.At(6), new(int))), object.ErrGone)
	matches(errorOf(object.Fetch(t.ctx, t.node, ref, new([]string))), object.ErrType)
	monitor := must(object.Map(t.ctx, t.node, ref, &latest, object.Latest()))
	equal(latest, 10)
	t.meet()
	t.meet()
	for want := 8; want <= 20; want++ {
		equal(must(replica.Sync(t.ctx, object.Next)), object.Version(want))
		equal(every, want)
	}
	equal(must(monitor.Sync(t.ctx, object.Newest)), 20)
	equal(latest, 20)
	t.meet()
}

type form struct {
	Cells   []int32
	Strokes []float32
	Tags    []string
}

func newForm() *form {
	return &form{Cells: make([]int32, 10_000), Strokes: []float32{1}, Tags: []string{"a", "b"}}
}

// The tiles' edits don't overlap, so their order does not matter.
func (f *form) edit(tile int) *form {
	if f.Cells[10+tile*9000] = int32(tile + 1); tile == 0 {
		f.Strokes = append(f.Strokes, 2, 3)
	} else {
		f.Tags = f.Tags[:1]
	}
	return f
}

func (a *app) writable() {
	f := newForm()
	master := must(object.Register(a.node, f, object.Name("form")))
	for range tileCount {
		equal(must(master.Sync(a.ctx, object.Next)), 1)
	}
	equal(f, newForm().edit(0).edit(1))
	must(master.Commit(a.ctx))
	a.meet()
}

func (t *tile) writable() {
	f := new(form)
	replica := must(object.Map(t.ctx, t.node, object.Named("form"), f, object.Writable()))
	f.edit(t.index)
	check(replica.Commit(t.ctx))
	must(replica.Sync(t.ctx, object.Next))
	equal(f, newForm().edit(0).edit(1))
	t.meet()
}

// A journal only grows, so its change is what follows the last Pack.
type journal struct {
	Text             []byte
	packed, unpacked int
}

func (j *journal) Pack() ([]byte, error) {
	change := j.Text[j.packed:]
	j.packed = len(j.Text)
	return change, nil
}

func (j *journal) Unpack(change []byte) error {
	j.Text = append(j.Text, change...)
	j.unpacked++
	return nil
}

func (a *app) packer() {
	j := &journal{Text: []byte("start"), packed: len("start")}
	master := must(object.Register(a.node, j, object.Name("journal")))
	a.meet()
	for i, size := range noteSizes {
		j.Text = append(j.Text, noise(i, size)...)
		must(master.Commit(a.ctx))
	}
	a.meet()
}

func (t *tile) packer() {
	j, want := new(journal), []byte("start")
	replica := must(object.Map(t.ctx, t.node, object.Named("journal"), j))
	t.meet()
	for i, size := range noteSizes {
		must(replica.Sync(t.ctx, object.Next))
		want = append(want, noise(i, size)...)
		equal(j.Text, want)
		equal(j.unpacked, i+1)
	}
	t.meet()
}

func (a *app) selection() {
	var g object.Group
	zoom, notes := 1, "draft"
	check(g.Add("zoom", &zoom))
	check(g.Add("notes", &notes))
	master := must(object.Register(a.node, &g, object.Name("group")))
	a.meet()
	zoom, notes = 2, "final"
	check(g.Add("mesh", &[]float32{4, 5}))
	must(master.Commit(a.ctx))
	a.meet()
}

func (t *tile) selection() {
	var zoom int
	var some object.Group
	check(some.Add("zoom", &zoom))
	all := object.Group{Factory: func(name string) any {
		return map[string]any{"zoom": new(int), "notes": new(string), "mesh": new([]float32)}[name]
	}}
	replicas := must(object.MapAll(t.ctx, t.node, []object.Request{
		{Ref: object.Named("group"), Into: &some}, {Ref: object.Named("group"), Into: &all},
	}))
	equal(zoom, 1)
	t.meet()
	for _, r := range replicas {
		must(r.Sync(t.ctx, object.Next))
	}
	equal(zoom, 2)
	equal(some.Names(), []string{"zoom"})
	equal([]any{all.Get("zoom"), all.Get("notes"), all.Get("mesh")}, []any{new(2), new("final"), &[]float32{4, 5}})
	t.meet()
}

func (a *app) push() {
	master := must(object.Register(a.node, newScene(), object.Name("pushed")))
	a.meet()
	check(master.Preload(a.ctx, a.tiles...))
	check(master.Push(a.ctx, "scenes", a.tiles...))
	a.meet()
}

func (t *tile) push() {
	got, refs := new(scene), make(chan object.Ref, 1)
	object.HandlePush(t.node, "scenes", func(_ context.Context, p object.Pushed) error {
		check(p.Decode(got))
		refs <- p.Ref
		return nil
	})
	t.meet()
	ref := receive(&t.member, refs)
	equal(ref.Name, "pushed")
	equal(got, newScene())
	preloaded := new(scene)
	must(object.Map(t.ctx, t.node, ref, preloaded))
	equal(preloaded, got)
	t.meet()
}
