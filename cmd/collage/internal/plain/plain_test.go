package plain

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/codec"
)

func TestValuesAsJSON(t *testing.T) {
	type vertex struct {
		P  [2]float32
		On bool
	}
	const name = "6ba7b810-9dad-41d1-80b4-00c04fd430c8"
	id, inf := uuid.MustParse(name), float32(math.Inf(1))
	mesh := make([]vertex, 1000)
	mesh[999] = vertex{[2]float32{0.1, inf}, true}
	for _, c := range []struct {
		value      any
		path, want string
		full       bool
	}{
		{value: []float64{math.NaN(), math.Inf(-1), 0.1}, want: `["NaN","-Inf",0.1]`},
		{value: []any{nil, uint64(math.MaxUint64), float32(0.1), "a\xff"}, want: `[null,18446744073709551615,0.1,"a\\xff"]`},
		{value: []any{id, []byte{1, 255}, []byte("sixteen  letters")}, want: `["` + name + `","0x01ff","0x7369787465656e20206c657474657273"]`},
		{value: time.Date(12000, 1, 2, 3, 4, 5, 0, time.UTC), want: `"12000-01-02T03:04:05Z"`},
		{value: map[uuid.UUID]int{id: 1}, want: `{"` + name + `":1}`},
		{value: map[[2]int]bool{{1, 2}: true}, want: `{"[1 2]":true}`},
		{value: map[any]int{1: 2, "1": 3}, want: `[{"key":1,"value":2},{"key":"1","value":3}]`},
		{value: map[int]string{7: "x"}, path: "7", want: `"x"`},
		{value: make([]int, 65), want: `{"$length":65,"$first":[0,0,0,0,0,0,0,0]}`},
		{value: make([]int, 65), full: true, want: "[" + strings.Repeat("0,", 64) + "0]"},
		{value: make([]byte, 65), want: `{"$length":65,"$first":"0x0000000000000000"}`},
		{value: []vertex{}, want: `[]`},
		{value: mesh, want: `{"$length":1000,"$first":[` + strings.Repeat(`{"On":false,"P":[0,0]},`, 7) + `{"On":false,"P":[0,0]}]}`},
		{value: mesh, path: "999", want: `{"On":true,"P":[0.1,"+Inf"]}`},
		{value: mesh, path: "999.P.0", want: `0.1`},
		{value: map[string]any{"a": 1, "a.b": map[string]int{"c": 2}}, path: "a.b.c", want: `2`},
		{value: map[string]any{"a": map[string]int{"b": 1}, "a.b": 2}, path: `"a".b`, want: `1`},
		{value: map[string]int{"": 1, `"x"`: 2}, path: `""`, want: `1`},
		{value: map[string]int{"": 1, `"x"`: 2}, path: `"x"`, want: `2`},
		{value: map[[2]int]bool{{1, 2}: true}, path: "[1 2]", want: `true`},
		{value: mesh, path: "1000", want: `no field "1000": the object is an array of 1000, counted from 0`},
		{value: mesh, path: "0.Q", want: `no field "0.Q": 0 has On, P`},
		{value: mesh, path: "0.On.x", want: `no field "0.On.x": 0.On has no fields`},
	} {
		var v any
		err := codec.Transcode(&v, &c.value)
		if err != nil {
			t.Fatal(err)
		}
		var got []byte
		if v, err = Pick(v, c.path); err == nil {
			v, err = Convert(v, c.full)
		}
		if err == nil {
			got, err = json.Marshal(v)
		}
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != c.want {
			t.Errorf("%T at %q:\n got %s\nwant %s", c.value, c.path, got, c.want)
		}
	}
}

func TestSetTakesAKeyInQuotes(t *testing.T) {
	var v any = map[string]any{"a": map[any]any{int64(1): "one"}, "a.b": "dotted"}
	for _, path := range []string{`"a.b"`, `"a"."b.c"`, `a.2`, `a."3"`} {
		var err error
		if v, err = Set(v, path, path, true); err != nil {
			t.Fatal(err)
		}
	}
	want := map[string]any{"a": map[any]any{int64(1): "one", "b.c": `"a"."b.c"`, int64(2): `a.2`, "3": `a."3"`}, "a.b": `"a.b"`}
	if !reflect.DeepEqual(v, want) {
		t.Errorf("got %#v", v)
	}
}
