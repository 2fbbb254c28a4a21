package codec

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/collage/collage/internal/testutil/race"
)

func deepCopy(t *testing.T, v reflect.Value) reflect.Value {
	from, to := reflect.New(v.Type()), reflect.New(v.Type())
	from.Elem().Set(v)
	check(t, decode(encode(t, from.Interface()), to.Interface()))
	return to.Elem()
}

// act repeats in dst what a change has done at the rest of its path in src, and reads nothing else.
func act(t *testing.T, dst, src reflect.Value, path string, c Change) {
	name, rest := firstName(path), ""
	if _, end, quoted := quotedName(path); quoted {
		rest = strings.TrimPrefix(path[end:], ".")
	} else {
		_, rest, _ = strings.Cut(path, ".")
	}
	switch kind := src.Kind(); {
	case path == "" && c.Ranges == nil, kind == reflect.Pointer && src.IsNil():
		dst.Set(deepCopy(t, src))
	case kind == reflect.Pointer:
		if dst.IsNil() {
			dst.Set(reflect.New(dst.Type().Elem()))
		}
		act(t, dst.Elem(), src.Elem(), path, c)
	case kind == reflect.Interface:
		held := deepCopy(t, dst.Elem())
		if held.Type() != src.Elem().Type() { // a map has gained its first key that is no string, or lost its last
			held = deepCopy(t, src.Elem())
		}
		act(t, held, src.Elem(), path, c)
		dst.Set(held)
	case src.Type() == reflect.TypeFor[Records]():
		held, now := dst.Interface().(Records), src.Interface().(Records)
		held.data = append(held.data, make([]byte, len(now.data))...)[:len(now.data)]
		for _, r := range c.Ranges {
			copy(held.data[r.From*held.size:], now.data[r.From*now.size:r.To*now.size])
		}
		dst.Set(reflect.ValueOf(held))
	case kind == reflect.Struct:
		act(t, dst.FieldByName(name), src.FieldByName(name), rest, c)
	case kind == reflect.Map:
		actOnEntry(t, dst, src, name, rest, c)
	default:
		if kind == reflect.Slice {
			resized := reflect.MakeSlice(src.Type(), src.Len(), src.Len())
			reflect.Copy(resized, dst)
			if dst.Set(resized); src.IsNil() {
				dst.SetZero()
			}
		}
		if i, _ := strconv.Atoi(name); path != "" && (rest != "" || c.Kind != Removed) {
			act(t, dst.Index(i), src.Index(i), rest, c)
		}
		for _, r := range c.Ranges {
			for i := r.From; i < r.To && path == ""; i++ {
				dst.Index(i).Set(src.Index(i))
			}
		}
	}
}

func actOnEntry(t *testing.T, dst, src reflect.Value, name, rest string, c Change) {
	for _, key := range slices.Concat(dst.MapKeys(), src.MapKeys()) {
		if spellKey(key) != name {
			continue
		}
		elem := reflect.New(src.Type().Elem()).Elem()
		if old := dst.MapIndex(key); old.IsValid() {
			elem.Set(old)
		}
		if now := src.MapIndex(key); now.IsValid() {
			act(t, elem, now, rest, c)
			dst.SetMapIndex(key, elem)
		} else {
			dst.SetMapIndex(key, reflect.Value{})
		}
		return
	}
}

func TestChangesAreComplete(t *testing.T) {
	for seed := range race.Seeds(600) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(seed, 3))}
			const fuel = 3
			typ := g.typ(3, false)
			value, replica := g.make(typ, fuel), reflect.New(typ)
			m := newMaster(t, value.Addr().Interface())
			f := follow(t, replica.Interface(), m.snapshot())
			copied, named := deepCopy(t, replica.Elem()), newMaster(t, replica.Interface())
			for range 6 {
				f.ForgetChanges()
				bySnapshot := g.IntN(3) == 0
				for range 1 + g.IntN(3) {
					g.edit(value, fuel, pick(g, 0.03, 0.2))
					if delta := m.commit(); delta != nil && !bySnapshot {
						check(t, f.Patch(delta))
					}
				}
				if bySnapshot {
					check(t, f.Snapshot(m.snapshot()))
				}
				var parts []Part
				for c := range f.Changes() {
					act(t, copied, replica.Elem(), c.Path, c)
					parts = append(parts, Part{Path: c.Path})
				}
				if !same(t, value, replica.Elem(), false) || !same(t, copied, replica.Elem(), true) {
					t.Fatalf("%v after %+v\nmaster: %+v\nreplica: %+v\ncopy: %+v", typ, slices.Collect(f.Changes()), value, replica.Elem(), copied)
				}
				if named.commitOnly(parts); named.commit() != nil {
					t.Fatalf("%v: Only has not found all at %+v", typ, parts)
				}
				f.ForgetChanges()
				if check(t, f.Snapshot(m.snapshot())); len(slices.Collect(f.Changes())) > 0 {
					t.Fatalf("%v: the same snapshot again has changed %+v", typ, slices.Collect(f.Changes()))
				}
			}
		})
	}
}

func TestTheRecordOfChangesFollowsTheValuesSize(t *testing.T) {
	value := map[int]int{}
	m := newMaster(t, &value)
	f := follow(t, new(map[int]int), m.snapshot())
	for i := range 20_000 {
		value[i] = i
		delete(value, i-1)
		check(t, f.Patch(m.commit()))
	}
	if n := len(f.changes.notes); n > 2000 {
		t.Errorf("%d notes are held", n)
	}
	wantEqual(t, slices.Collect(f.Changes()), []Change{{Kind: Added, Pointer: f.pointer, Path: "19999"}})
}
