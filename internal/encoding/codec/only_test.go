package codec

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/testutil/race"
)

func (m master) tryOnly(parts ...Part) ([]byte, error) {
	return written(func(out *buffer.Buffer) error {
		changed, err := m.Diff(out, m.v, &Focus{Parts: parts})
		if changed != (out.Len() > 0) {
			m.t.Fatalf("changed is %v with %d bytes", changed, out.Len())
		}
		return err
	})
}

// commitOnly is commit for some parts.
func (m master) commitOnly(parts []Part, replicas ...any) []byte {
	m.t.Helper()
	delta, err := m.tryOnly(parts...)
	if check(m.t, err); len(delta) == 0 {
		return nil
	}
	m.Advance()
	check(m.t, m.doc.Apply(delta))
	for _, r := range replicas {
		check(m.t, patch(delta, r))
	}
	return delta
}

func paths(names ...string) (parts []Part) {
	for _, name := range names {
		parts = append(parts, Part{Path: name})
	}
	return parts
}

func ranged(path string, from, to int) Part { return Part{path, true, from, to} }

type Lens struct{ Zoom, Focus int }

type stage struct {
	Lens
	Title string `msgpack:"title,omitempty"`
	Spare *Lens
	Props map[string]Lens
	Data  []uint16
	Pads  []padded
	Lines []string
	Extra any
}

func newStage() *stage {
	return &stage{
		Title: "a", Spare: &Lens{}, Props: map[string]Lens{"a": {}, "a.b": {}}, Extra: map[string]any{"x": "", "y": ""},
		Data: make([]uint16, 4), Pads: make([]padded, 3), Lines: make([]string, 3),
	}
}

func TestOnlyTheDeclaredPartsAreSent(t *testing.T) {
	type edit = func(*stage)
	for name, c := range map[string]struct {
		parts           []Part
		declared, other edit
	}{
		"promoted field": {paths("Zoom"), func(s *stage) { s.Zoom = 1 }, func(s *stage) { s.Focus = 1 }},
		"inlined struct": {paths("Lens"), func(s *stage) { s.Lens = Lens{1, 2} }, func(s *stage) { s.Title = "b" }},
		"both names":     {paths("title", "Title"), func(s *stage) { s.Title = "" }, func(s *stage) { s.Zoom = 1 }},
		"pointer":        {paths("Spare.Zoom"), func(s *stage) { s.Spare.Zoom = 1 }, func(s *stage) { s.Spare.Focus = 1 }},
		"nil pointer":    {paths("Spare.Zoom"), func(s *stage) { s.Spare = nil }, func(s *stage) { s.Zoom = 1 }},
		"part and whole": {paths("Spare.Zoom", "Spare"), func(s *stage) { *s.Spare = Lens{1, 2} }, func(s *stage) { s.Zoom = 1 }},
		"dotted key":     {paths("Props.a.b.Zoom"), func(s *stage) { s.Props["a.b"] = Lens{Zoom: 1} }, func(s *stage) { s.Props["a.b"] = Lens{1, 1} }},
		"gone key":       {paths("Props.a"), func(s *stage) { delete(s.Props, "a") }, func(s *stage) { delete(s.Props, "a.b") }},
		"new key":        {paths("Props.c.Zoom"), func(s *stage) { s.Props["c"] = Lens{1, 2} }, func(s *stage) { s.Props["d"] = Lens{} }},
		"any":            {paths("Extra.x"), func(s *stage) { s.Extra.(map[string]any)["x"] = "1" }, func(s *stage) { s.Extra.(map[string]any)["y"] = "1" }},
		"overlap":        {[]Part{ranged("Data", 1, 3), ranged("Data", 0, 2)}, func(s *stage) { copy(s.Data, []uint16{1, 2, 3}) }, func(s *stage) { s.Data[3] = 4 }},
		"padding":        {[]Part{ranged("Pads", 1, 2)}, func(s *stage) { s.Pads[1].N = 1 }, func(s *stage) { s.Pads[2].N = 1 }},
		"raw grows":      {[]Part{ranged("Data", 4, 5)}, func(s *stage) { s.Data = append(s.Data, 1, 2) }, func(s *stage) { s.Data[0] = 1 }},
		"raw shrinks":    {[]Part{ranged("Data", 0, 0)}, func(s *stage) { s.Data = s.Data[:2] }, func(s *stage) { s.Data[0] = 1 }},
		"list grows":     {[]Part{ranged("Lines", 1, 2)}, func(s *stage) { s.Lines = []string{"", "a", "", "b"} }, func(s *stage) { s.Lines[2] = "c" }},
	} {
		t.Run(name, func(t *testing.T) {
			value, replica, want := newStage(), newStage(), newStage()
			m := newMaster(t, value)
			c.declared(want)
			c.declared(value)
			c.other(value)
			m.commitOnly(c.parts, replica)
			wantEqual(t, replica, want)
			m.commit(replica)
			wantEqual(t, replica, value)
		})
	}
}

func TestABadPartIsNamed(t *testing.T) {
	value := newStage()
	value.Spare = nil
	m := newMaster(t, value)
	for part, want := range map[Part]string{
		{Path: "Zoon"}: `has no "Zoon"`, {Path: "Zoom.X"}: `int has no "X"`, {Path: "Spare.X"}: `Lens has no "X"`,
		{Path: "Props.z"}: `has no "z"`, {Path: "Lens."}: "has no", ranged("Title", 0, 1): "not string",
		ranged("Data", 0, 5): "[0:5]", ranged("Data", -1, 1): "[-1:1]", ranged("Lines", 2, 1): "[2:1]",
	} {
		_, err := m.tryOnly(Part{}, part) // even though the first part covers it
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), part.Path) {
			t.Errorf("%v: got error %v, want %q", part, err, want)
		}
	}
}

func TestARangeCostsTheSameInALargeSlice(t *testing.T) {
	value, replica := make([]padded, 1<<19), make([]padded, 1<<19)
	m := newMaster(t, &value)
	value[9].N, value[10].N, replica[11].N = 1, 2, 3
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	delta := m.commitOnly([]Part{ranged("", 5, 10)}, &replica)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; len(delta) > 64 || allocated > 1<<20 {
		t.Fatalf("%d bytes were allocated for a difference of %d", allocated, len(delta))
	}
	wantEqual(t, replica[9:12], []padded{{N: 1}, {}, {N: 3}})
}

// part picks a random piece of v. It returns a way to find that in another value of the type.
func (g generator) part(v reflect.Value) (Part, func(reflect.Value) reflect.Value) {
	var steps []string
	find := func(v reflect.Value) reflect.Value { return v }
	then := func(step func(reflect.Value) reflect.Value) {
		before := find
		find, v = func(v reflect.Value) reflect.Value { return step(before(v)) }, step(v)
	}
	for g.IntN(8) > 0 {
		switch p, _ := For(v.Type()); {
		case p.kind == kindPointer && !v.IsNil():
			then(reflect.Value.Elem)
		case p.kind == kindStruct:
			i := g.IntN(len(p.fields))
			steps = append(steps, pick(g, p.fields[i].name, p.fields[i].goName))
			then(func(v reflect.Value) reflect.Value { return v.Field(i) })
		case p.kind == kindMap && p.key.kind == kindString && v.Len() > 0:
			if key := pick(g, sortedKeys(v)...); key.Len() > 0 || len(steps) > 0 {
				steps = append(steps, key.String())
				then(func(v reflect.Value) reflect.Value { return v.MapIndex(key) })
			}
		case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
			from := g.IntN(v.Len() + 1)
			to := from + g.IntN(v.Len()-from+1)
			then(func(v reflect.Value) reflect.Value {
				window := reflect.MakeSlice(reflect.SliceOf(v.Type().Elem()), 0, 0)
				for i := from; i < to; i++ {
					window = reflect.Append(window, v.Index(i))
				}
				return window
			})
			return ranged(strings.Join(steps, "."), from, to), find
		}
	}
	return Part{Path: strings.Join(steps, ".")}, find
}

func TestReplicasFollowPartialCommits(t *testing.T) {
	for seed := range race.Seeds(600) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { followParts(t, generator{rand.New(rand.NewPCG(seed, 1))}) })
	}
}

func followParts(t *testing.T, g generator) {
	const fuel = 3
	typ := g.typ(3, false)
	value, replica, untyped := g.make(typ, fuel), reflect.New(typ), new(any)
	m := newMaster(t, value.Addr().Interface())
	check(t, decode(m.snapshot(), replica.Interface()))
	check(t, decode(m.snapshot(), untyped))
	for range 6 {
		g.edit(value, fuel, pick(g, 0.03, 0.2, 0.7))
		parts := make([]Part, 1+g.IntN(4))
		finders := make([]func(reflect.Value) reflect.Value, len(parts))
		for i := range parts {
			parts[i], finders[i] = g.part(value)
		}
		if delta := m.commitOnly(parts, replica.Interface(), untyped); delta != nil {
			readable(t, delta)
		}
		for i, find := range finders {
			if !same(t, find(value), find(replica.Elem()), false) {
				t.Fatalf("%v of %v\nmaster: %+v\nreplica: %+v", parts[i], typ, value, replica.Elem())
			}
		}
		if again := m.commitOnly(parts); again != nil {
			t.Fatalf("%v still differ by %.100x", parts, again)
		}
		late, lateUntyped := reflect.New(typ), new(any)
		check(t, decode(m.snapshot(), late.Interface()))
		check(t, decode(m.snapshot(), lateUntyped))
		if !same(t, late, replica, true) || !same(t, reflect.ValueOf(lateUntyped), reflect.ValueOf(untyped), true) {
			t.Fatalf("after %v of %v\nshadow: %+v\nreplica: %+v", parts, typ, late.Elem(), replica.Elem())
		}
	}
	if m.commit(replica.Interface()); !same(t, value, replica.Elem(), false) {
		t.Fatalf("%v\nmaster: %+v\nreplica: %+v", typ, value, replica.Elem())
	}
}

func TestAPathNamesAnIndexOrAKeyOfAnyType(t *testing.T) {
	type cell struct{ X, Y int }
	type value struct {
		List   []*Lens
		Pads   []padded
		Ints   map[int8]Lens
		Floats map[float64]Lens
		Cells  map[cell]Lens
		Hosts  map[netip.Addr]Lens
		Anys   map[any]Lens
		Texts  map[string]Lens
		At     time.Time
		hidden int
	}
	host, on := netip.MustParseAddr("10.0.0.1"), Lens{1, 1}
	fill := func(l Lens) value {
		return value{
			List: []*Lens{new(l), new(l)}, Pads: make([]padded, 100), Ints: map[int8]Lens{-5: l, 6: l}, Floats: map[float64]Lens{1.5: l, math.Inf(1): l},
			Cells: map[cell]Lens{{1, 2}: l, {}: l}, Hosts: map[netip.Addr]Lens{host: l}, Anys: map[any]Lens{7: l, "x": l}, Texts: map[string]Lens{"": l, "a.Zoom": l, "a": l},
		}
	}
	v, replica := fill(Lens{}), value{}
	m := newMaster(t, &v)
	check(t, decode(m.snapshot(), &replica))
	v = fill(on)
	v.Pads[3].N, v.Pads[4].N, v.hidden = 1, 1, 1
	delete(v.Ints, 6)
	m.commitOnly(paths("List.1.Zoom", "Pads.3.N", "Ints.-5.Zoom", "Ints.6", "Floats.1.5.Zoom", "Floats.+Inf", `Cells.{"X":1,"Y":2}`,
		"Hosts.10.0.0.1.Focus", "Anys.7", `Texts.""`, `Texts."a".Zoom`), &replica)
	want := value{
		List: []*Lens{{}, {Zoom: 1}}, Pads: make([]padded, 100), Ints: map[int8]Lens{-5: {Zoom: 1}}, Floats: map[float64]Lens{1.5: {Zoom: 1}, math.Inf(1): on},
		Cells: map[cell]Lens{{1, 2}: on, {}: {}}, Hosts: map[netip.Addr]Lens{host: {Focus: 1}}, Anys: map[any]Lens{int64(7): on, "x": {}},
		Texts: map[string]Lens{"": on, "a.Zoom": {}, "a": {Zoom: 1}},
	}
	want.Pads[3].N = 1
	wantEqual(t, replica, want)

	for path, want := range map[string]string{
		"List.2":     "the index 2 is out of bounds for a length of 2",
		"List.first": `[]*codec.Lens needs an index, not "first"`,
		"Ints.300":   `"300" is not a key of map[int8]codec.Lens`,
		"Ints.9":     `has no "9", and had none in the last version`,
		"At.wall":    "time.Time is sent whole",
		"hidden":     "the field hidden of codec.value is not sent",
	} {
		if _, err := m.tryOnly(Part{Path: path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want %q", path, err, want)
		}
	}
}
