package codec

import (
	"encoding/hex"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/buffer"
)

// This file holds the bytes of version 1. Add to them, and never change them.

// recordedBytes reads words of hex and quoted ASCII.
func recordedBytes(t *testing.T, words string) (b []byte) {
	for word := range strings.FieldsSeq(words) {
		if word[0] == '"' {
			b = append(b, strings.Trim(word, `"`)...)
		} else if digits, err := hex.DecodeString(word); err != nil {
			t.Fatal(err)
		} else {
			b = append(b, digits...)
		}
	}
	return b
}

// pointerTo returns a pointer to a copy of v.
func pointerTo(v any) any {
	p := reflect.New(reflect.TypeOf(v))
	p.Elem().Set(reflect.ValueOf(v))
	return p.Interface()
}

type recordedText struct{ s string }

func (r recordedText) MarshalText() ([]byte, error)  { return []byte(r.s), nil }
func (r *recordedText) UnmarshalText(b []byte) error { r.s = string(b); return nil }

func TestRecordedValues(t *testing.T) {
	type Base struct{ ID int }
	type tagged struct {
		Base
		Name string `msgpack:"n"`
		Zero int    `msgpack:",omitempty"`
		Next *Base
	}
	type element struct {
		X  int16
		On bool
	}
	for _, c := range []struct {
		value any
		bytes string
	}{
		{true, `c3`},
		{-1, `ff`},
		{-200, `d1 ff38`},
		{uint64(1 << 40), `cf 0000010000000000`},
		{float32(1.5), `ca 3fc00000`},
		{1.5, `cb 3ff8000000000000`},
		{"abc", `a3 "abc"`},
		{[]byte{1, 2}, `c4 02 0102`},
		{[]string(nil), `c0`},
		{[]string{}, `90`},
		{[]any{"a", int64(1), nil}, `93 a1 "a" 01 c0`},
		{map[int]string{1: "a"}, `81 01 a1 "a"`},
		{tagged{Base: Base{1}, Name: "a"}, `83 a2 "ID" 01 a1 "n" a1 "a" a4 "Next" c0`},
		{time.Unix(42, 0).UTC(), `d7 ff 00000000 0000002a`},
		{time.Unix(42, 1).UTC(), `d7 ff 00000004 0000002a`},
		{time.Unix(-1, 0).UTC(), `c7 0c ff 00000000 ffffffffffffffff`},
		{uuid.UUID{15: 1}, `c4 10 00000000000000000000000000000001`},
		{netip.MustParseAddr("1.2.3.4"), `c4 04 01020304`}, // a binary marshaler
		{recordedText{"a"}, `a1 "a"`},
		{[]int8{-1}, `c7 04 43 a2 "i8" ff`},
		{[]int32{-2}, `c7 08 43 a3 "i32" feffffff`},
		{[]int{1}, `c7 0c 43 a3 "i64" 0100000000000000`},
		{[]uint32{1}, `c7 08 43 a3 "u32" 01000000`},
		{[]uint{1}, `c7 0c 43 a3 "u64" 0100000000000000`},
		{[]float32{1}, `c7 08 43 a3 "f32" 0000803f`},
		{[1]float64{1}, `c7 0c 43 a3 "f64" 000000000000f03f`},
		{complex64(1i), `c7 0c 43 a3 "f32" 00000000 0000803f`},
		{[][2]uint8{{1, 2}}, `c7 07 43 92 02 a2 "u8" 0102`},
		{[]element{{258, true}}, `c7 12 43 82 a1 "X" a3 "i16" a2 "On" a4 "bool" 0201 01`},
	} {
		recorded, out := recordedBytes(t, c.bytes), buffer.Get(0)
		plan, v, err := Of(pointerTo(c.value))
		if err != nil {
			t.Fatal(err)
		}
		if err := plan.Encode(out, v); err != nil || string(out.B) != string(recorded) {
			t.Errorf("%#v is encoded as % x, %v, and was recorded as %s", c.value, out.B, err, c.bytes)
		}
		out.Release()
		into := reflect.New(reflect.TypeOf(c.value))
		err = plan.Decode(recorded, into.UnsafePointer())
		if err != nil || !reflect.DeepEqual(into.Elem().Interface(), c.value) {
			t.Errorf("%s is decoded as %#v, %v", c.bytes, into.Elem(), err)
		}
	}
}

func TestRecordedDifferences(t *testing.T) {
	type value struct {
		N     int
		Names []string
		Tags  map[string]int
		Data  []uint16
	}
	initial := func() *value { return &value{1, []string{"a"}, map[string]int{"x": 1}, make([]uint16, 1000)} }
	for _, c := range []struct {
		edit  func(v *value)
		bytes string
	}{
		{func(v *value) { v.N = 2 }, `93 01 a1 "N" 92 00 02`},
		{func(v *value) { v.Names = nil }, `93 01 a5 "Names" 92 00 c0`},
		{func(v *value) { v.Names = append(v.Names, "b") }, `93 01 a5 "Names" 94 02 02 01 92 00 a1 "b"`},
		{func(v *value) { v.Names = v.Names[:0] }, `93 01 a5 "Names" 92 02 00`},
		{func(v *value) { v.Tags["y"] = 2 }, `93 01 a4 "Tags" 93 01 a1 "y" 92 00 02`},
		{func(v *value) { delete(v.Tags, "x") }, `93 01 a4 "Tags" 93 01 a1 "x" c0`},
		{func(v *value) { v.Data[3] = 0x0707 }, `93 01 a4 "Data" 95 03 a3 "u16" cd 07d0 06 c4 02 0707`},
		{func(v *value) { v.Data = append(v.Data, 7) }, `93 01 a4 "Data" 95 03 a3 "u16" cd 07d2 cd 07d0 c4 02 0700`},
	} {
		master, replica, recorded, out := initial(), initial(), recordedBytes(t, c.bytes), buffer.Get(0)
		plan, v, err := Of(master)
		if err != nil {
			t.Fatal(err)
		}
		shadow, err := plan.NewShadow(v)
		if err != nil {
			t.Fatal(err)
		}
		c.edit(master)
		if _, err := shadow.Diff(out, v, nil); err != nil || string(out.B) != string(recorded) {
			t.Errorf("the difference is % x, %v, and was recorded as %s", out.B, err, c.bytes)
		}
		out.Release()
		err = plan.Patch(recorded, reflect.ValueOf(replica).UnsafePointer())
		if err != nil || !reflect.DeepEqual(replica, master) {
			t.Errorf("%s does not repeat its edit: %v", c.bytes, err)
		}
	}
}
