package codec

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/collage/collage/internal/testutil/race"
)

type tree struct {
	Name string `msgpack:"name,omitempty"`
	Kids []tree
	Next *tree
}

func typesOf(values ...any) (types []reflect.Type) {
	for _, v := range values {
		types = append(types, reflect.TypeOf(v))
	}
	return types
}

var (
	anyType     = reflect.TypeFor[any]()
	numberTypes = typesOf(false, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0),
		uint32(0), uint64(0), float32(0), 0.0, complex64(0), complex128(0))
	otherTypes = append(typesOf("", time.Time{}, uuid.UUID{}, big.Int{}, netip.Addr{}, []byte{}, tree{}), anyType)
	keyTypes   = append(typesOf("", "", 0, uint8(0), false, 0.0, uuid.UUID{}, [2]int16{}, netip.Addr{},
		struct{ A, B string }{}), anyType)
)

type generator struct{ *rand.Rand }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) typ(depth int, plain bool) reflect.Type {
	choice := g.IntN(9)
	if plain {
		choice = g.IntN(4)
	}
	if depth == 0 {
		choice = pick(g, 0, 4)
	}
	switch choice {
	case 1:
		return reflect.ArrayOf(pick(g, g.IntN(4), g.IntN(4), 11), g.typ(depth-1, plain))
	case 2, 3:
		fields := make([]reflect.StructField, 1+g.IntN(pick(g, 3, 3, 11)))
		for i := range fields {
			fields[i] = reflect.StructField{
				Name: fmt.Sprint("F", i), Type: g.typ(depth-1, plain),
				Tag: reflect.StructTag(pick(g, "", `msgpack:",omitempty"`, fmt.Sprintf(`msgpack:"f%d"`, i))),
			}
		}
		return reflect.StructOf(fields)
	case 5, 6:
		return reflect.SliceOf(g.typ(depth-1, choice == 5))
	case 7:
		return reflect.MapOf(pick(g, keyTypes...), g.typ(depth-1, false))
	case 8:
		// A pointer to nil is nil on the wire.
		if t := g.typ(depth-1, false); t.Kind() < reflect.Chan || t.Kind() == reflect.String || t.Kind() == reflect.Struct {
			return reflect.PointerTo(t)
		}
	}
	if choice == 0 || plain {
		return pick(g, numberTypes...)
	}
	return pick(g, otherTypes...)
}

func (g generator) bits() uint64 {
	return pick(g, 0, g.Uint64()>>g.IntN(64), -(g.Uint64() >> g.IntN(64)))
}

func (g generator) float() float64 {
	return pick(g, 0, math.Copysign(0, -1), math.NaN(), math.Inf(1), 2, g.NormFloat64(), g.NormFloat64())
}

func (g generator) make(t reflect.Type, fuel int) reflect.Value {
	v := reflect.New(t).Elem()
	g.edit(v, fuel, 1)
	return v
}

func (g generator) key(t reflect.Type) reflect.Value {
	if t == anyType {
		return reflect.ValueOf(pick[any](g, "a", "b", int64(1), int64(-7), true, 2.5))
	}
	for {
		if k := g.make(t, 0); k.Equal(k) {
			return k
		}
	}
}

// edit changes each part of v with the given chance. Fuel bounds the depth of what it adds.
func (g generator) edit(v reflect.Value, fuel int, chance float64) {
	hit := g.Float64() < chance
	switch k := v.Kind(); {
	case g.leaf(v, hit):
	case k == reflect.Struct:
		for _, f := range v.Fields() {
			g.edit(f, fuel, chance)
		}
	case k == reflect.Array:
		for i := range v.Len() {
			g.edit(v.Index(i), fuel, chance)
		}
	case hit && (fuel <= 0 || g.IntN(6) == 0):
		v.SetZero()
	case v.IsNil() && !hit:
	case k == reflect.Slice:
		g.editSlice(v, fuel, chance, hit)
	case k == reflect.Map:
		g.editMap(v, fuel, chance, hit)
	case k == reflect.Pointer && v.IsNil():
		v.Set(g.make(v.Type().Elem(), fuel-1).Addr())
	case k == reflect.Pointer:
		g.edit(v.Elem(), fuel-1, chance)
	case hit:
		if t := g.typ(2, false); t != anyType {
			v.Set(g.make(t, fuel-1))
		}
	default:
		v.Set(g.edited(v.Elem(), fuel-1, chance))
	}
}

func (g generator) edited(v reflect.Value, fuel int, chance float64) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	g.edit(c, fuel, chance)
	return c
}

func (g generator) leaf(v reflect.Value, hit bool) bool {
	var x any
	switch t := v.Type(); {
	case t == timeType:
		x = pick(g, time.Time{}, time.Unix(g.Int64N(1<<36)-1<<34, g.Int64N(1e9)).UTC())
	case t == reflect.TypeFor[big.Int]():
		x = *new(big.Int).Lsh(big.NewInt(int64(g.bits())), g.UintN(99))
	case t == reflect.TypeFor[netip.Addr]():
		x = netip.AddrFrom4([4]byte{10, 0, 0, byte(g.IntN(5))})
	case v.CanInt(), v.CanUint():
		x = g.bits()
	case v.CanFloat():
		x = g.float()
	case v.CanComplex():
		x = complex(g.float(), g.float())
	case t.Kind() == reflect.Bool:
		x = g.IntN(2) == 0
	case t.Kind() == reflect.String:
		x = string(bytes.Repeat([]byte{pick[byte](g, 'a', 'b', 0xff)}, pick(g, 0, 1, 2, 31, 32, 256)))
	default:
		return false
	}
	if hit {
		v.Set(reflect.ValueOf(x).Convert(v.Type()))
	}
	return true
}

func (g generator) editSlice(v reflect.Value, fuel int, chance float64, hit bool) {
	for i := range v.Len() {
		g.edit(v.Index(i), fuel-1, chance/float64(1+v.Len()/16))
	}
	if !hit {
		return
	}
	if v.IsNil() {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	v.SetLen(pick(g, v.Len(), g.IntN(v.Len()+1)))
	most := 4
	if p, _ := For(v.Type()); p.raw != nil && p.elem.size < 64 {
		most = pick(g, 4, 100)
	}
	for range g.IntN(most) {
		v.Set(reflect.Append(v, g.make(v.Type().Elem(), fuel-1)))
	}
}

func (g generator) editMap(v reflect.Value, fuel int, chance float64, hit bool) {
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for _, k := range sortedKeys(v) {
		if g.Float64() < chance/2 {
			v.SetMapIndex(k, reflect.Value{})
		} else {
			v.SetMapIndex(k, g.edited(v.MapIndex(k), fuel-1, chance))
		}
	}
	for n := g.IntN(pick(g, 3, 3, 12)); hit && n > 0; n-- {
		v.SetMapIndex(g.key(v.Type().Key()), g.make(v.Type().Elem(), fuel-1))
	}
}

// sortedKeys keeps a run repeatable from its seed.
func sortedKeys(m reflect.Value) []reflect.Value {
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return keys
}

// same is DeepEqual with floats compared by their bits. What an interface of the master holds
// loses its Go type, so it is compared with its own round trip unless exact is set.
func same(t *testing.T, master, replica reflect.Value, exact bool) bool {
	a, b := master, replica
	switch {
	case a.Type() != b.Type():
		return false
	case a.Kind() == reflect.Interface && !exact:
		x, y := a.Interface(), any(nil)
		check(t, decode(encode(t, &x), &y))
		return same(t, reflect.ValueOf(&y).Elem(), b, true)
	case a.Type() == reflect.TypeFor[big.Int]():
		x, y := a.Interface().(big.Int), b.Interface().(big.Int)
		return x.Cmp(&y) == 0
	case a.Type() == timeType, a.Type() == reflect.TypeFor[netip.Addr](), a.Type() == reflect.TypeFor[Records]():
		return reflect.DeepEqual(a.Interface(), b.Interface())
	case a.CanFloat():
		return math.Float64bits(a.Float()) == math.Float64bits(b.Float())
	case a.CanComplex():
		return fmt.Sprint(a) == fmt.Sprint(b)
	}
	ok := true
	switch a.Kind() {
	case reflect.Pointer, reflect.Interface:
		return a.IsNil() == b.IsNil() && (a.IsNil() || same(t, a.Elem(), b.Elem(), exact))
	case reflect.Struct:
		for i := range a.NumField() {
			ok = ok && same(t, a.Field(i), b.Field(i), exact)
		}
	case reflect.Slice, reflect.Array:
		ok = a.Len() == b.Len() && (a.Kind() == reflect.Array || a.IsNil() == b.IsNil())
		for i := range a.Len() {
			ok = ok && same(t, a.Index(i), b.Index(i), exact)
		}
	case reflect.Map:
		ok = a.Len() == b.Len() && a.IsNil() == b.IsNil()
		for k, v := range a.Seq2() {
			ok = ok && b.MapIndex(k).IsValid() && same(t, v, b.MapIndex(k), exact)
		}
	default:
		return a.Equal(b)
	}
	return ok
}

// readable checks with another implementation that data is exactly one MessagePack value.
func readable(t *testing.T, data []byte) {
	r := bytes.NewReader(data)
	if err := msgpack.NewDecoder(r).Skip(); err != nil || r.Len() > 0 {
		t.Fatalf("msgpack leaves %d bytes, with error %v", r.Len(), err)
	}
}

func TestReplicasEqualTheMaster(t *testing.T) {
	for seed := range race.Seeds(600) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { followEdits(t, generator{rand.New(rand.NewPCG(seed, 0))}) })
	}
}

func followEdits(t *testing.T, g generator) {
	const fuel = 3
	typ := g.typ(3, false)
	value := g.make(typ, fuel)
	m := newMaster(t, value.Addr().Interface())
	history := m.doc.Clone()

	typed, untyped := g.make(typ, fuel).Addr().Interface(), new(any) // typed starts with stale contents
	check(t, decode(encode(t, value.Addr().Interface()), typed))
	check(t, decode(m.snapshot(), untyped))

	plan, standing, err := Of(g.make(typ, fuel).Addr().Interface())
	check(t, err)
	standby := plan.Replica(standing, Options{})
	check(t, standby.Snapshot(m.snapshot()))
	shadow, err := standby.NewShadow()
	check(t, err)

	var deltas [][]byte
	for step := range 8 {
		if step > 0 {
			g.edit(value, fuel, pick(g, 0.03, 0.2, 0.7))
		}
		if delta := m.commit(typed, untyped); delta != nil {
			readable(t, delta)
			deltas = append(deltas, delta)
			if check(t, standby.Patch(delta)); !shadow.Mirror(&standby, delta) {
				t.Fatalf("step %d, %v: the standby's shadow gave up", step, typ)
			}
			if missed := (master{Shadow: shadow, t: t, v: standing}).diff(); len(missed) > 0 {
				t.Fatalf("step %d, %v: of %x, the standby's shadow missed %x", step, typ, delta, missed)
			}
		}
		readable(t, m.snapshot())
		late, relayed := reflect.New(typ).Interface(), reflect.New(typ).Interface()
		check(t, decode(m.snapshot(), late))
		check(t, decode(encode(t, untyped), relayed))
		for name, replica := range map[string]any{"typed": typed, "late": late, "relayed": relayed} {
			if got := reflect.ValueOf(replica).Elem(); !same(t, value, got, false) {
				t.Fatalf("step %d, %v\nmaster: %+v\n%s: %+v", step, typ, value, name, got)
			}
		}
		lateUntyped := new(any)
		check(t, decode(encode(t, value.Addr().Interface()), lateUntyped))
		if !same(t, reflect.ValueOf(lateUntyped), reflect.ValueOf(untyped), true) {
			t.Fatalf("step %d, %v\nsnapshot: %#v\npatched: %#v", step, typ, *lateUntyped, *untyped)
		}
	}
	for _, delta := range deltas {
		check(t, history.Apply(delta))
	}
	replayed, err := written(history.Encode)
	if check(t, err); !SameValue(replayed, m.snapshot()) {
		t.Fatalf("a document that replayed the history is %x, and the snapshot %x", replayed, m.snapshot())
	}
}
