package codec

import (
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/google/uuid"
)

func TestConversions(t *testing.T) {
	type narrow struct{ X, Gone int8 }
	type wide struct {
		New string
		X   float64
	}
	for _, c := range []struct{ in, want any }{
		{127, int8(127)},
		{-128, int8(-128)},
		{3.0, uint8(3)},
		{-math.Pow(2, 63), int64(math.MinInt64)},
		{1 << 24, float32(1 << 24)},
		{0.1, float32(0.1)},
		{math.Inf(-1), float32(math.Inf(-1))},
		{[]any{1, 2.5}, []float32{1, 2.5}},
		{[]uint8{1, 2}, [2]int{1, 2}},
		{[]int16{-1}, []any{int64(-1)}},
		{[]float32{}, []float64{}},
		{[]narrow{{1, 2}}, []wide{{X: 1}}},
		{[]wide{{"s", 3}}, []narrow{{X: 3}}},
		{[]narrow{{1, 2}}, []*padded{{X: 1}}},
		{[][16]byte{{1}}, []uuid.UUID{{1}}},
		{complex(1, 2), complex64(1 + 2i)},
		{narrow{1, 2}, map[string]int{"X": 1, "Gone": 2}},
		{"2024-05-06T12:00:00.000000007Z", noon},
		{uuid.UUID{1}.String(), uuid.UUID{1}},
		{"10.0.0.1", netip.AddrFrom4([4]byte{10, 0, 0, 1})},
		{nil, 0},
	} {
		got := reflect.New(reflect.TypeOf(c.want))
		check(t, decode(encode(t, &c.in), got.Interface()))
		wantEqual(t, got.Elem().Interface(), c.want)
	}
}

func TestMisfits(t *testing.T) {
	type obj = map[string]any
	for _, c := range []struct {
		in, into any
		want     string
	}{
		{obj{"X": 1, "N": 40000}, new(padded), "codec.padded.N: 40000 does not fit int16"},
		{-129, new(int8), "-129 does not fit"},
		{-1, new(uint64), "-1 does not fit"},
		{256, new(uint8), "256 does not fit"},
		{uint64(1 << 63), new(int64), "does not fit"},
		{math.Pow(2, 64), new(uint64), "does not fit"},
		{1.5, new(int), "1.5 does not fit"},
		{math.NaN(), new(int), "NaN does not fit"},
		{1e39, new(float32), "does not fit"},
		{1<<24 + 1, new(float32), "does not fit"},
		{uint64(math.MaxUint64), new(float64), "does not fit"},
		{1, new(bool), "got an integer, want bool"},
		{true, new(int), "got a bool"},
		{"1", new(int), "got a string"},
		{[]byte("x"), new(string), "got bytes"},
		{noon, new([]byte), "got an extension value"},
		{"noon", new(time.Time), "unmarshaling time.Time"},
		{[]int{1, 2, 3}, new([2]int), "got 3 elements"},
		{[]string{"a"}, new([2]string), "got 1 elements"},
		{[]struct{ N int32 }{{1}, {1 << 20}}, new([]padded), "value[1].N: 1048576 does not fit"},
		{obj{"k\x1b": []any{"s"}}, new(map[string][]int), `value["k\x1b"][0]: got a string`},
		{map[float64]int{1: 1, 1 + 1e-12: 2}, new(map[float32]int), "two keys are the same"},
		{Base{}, new(padded), `no field in common with the encoded value, whose first is "ID"`},
		{Base{}, new(*padded), "no field in common"},
		{obj{"UV": map[int]int{1: 1}}, new(vertex), ".UV: got a map with an integer as a key"},
		{make([]struct{}, 1000), new([]struct{ A [1 << 20]byte }), "out of all proportion"},
	} {
		wantError(t, decode(encode(t, &c.in), c.into), ErrType, c.want)
		if v := reflect.ValueOf(c.into).Elem(); !v.IsZero() {
			t.Errorf("%s: the value changed to %v", c.want, v)
		}
	}
}

func TestOldAndNewBuildsMix(t *testing.T) {
	type point struct {
		X, Gone float32
		N       int32
	}
	type newPoint struct {
		N        int8
		X, Added float64
	}
	value := struct {
		Frame  int
		Gone   map[string]int
		Points []point
	}{Gone: map[string]int{}, Points: make([]point, 100)}
	var replica struct {
		Points []newPoint
		Added  string
		Frame  uint8
	}
	m := newMaster(t, &value)
	check(t, decode(m.snapshot(), &replica))

	value.Frame, value.Gone["a"], value.Points[7] = 1, 1, point{1, 2, 3}
	value.Points = append(value.Points, point{N: -4})
	m.commit(&replica)
	want := make([]newPoint, 101)
	want[7], want[100] = newPoint{N: 3, X: 1}, newPoint{N: -4}
	wantEqual(t, replica.Points, want)

	value.Frame, value.Points[1].N, value.Points[50].N = 2, 1, 300
	wantError(t, patch(m.diff(), &replica), ErrType, ".Points[50].N: 300 does not fit int8")
	wantEqual(t, replica.Points, want)
	wantEqual(t, replica.Frame, uint8(1))
}

func TestJSONMasterFeedsATypedReplica(t *testing.T) {
	type scene struct {
		Frame  int
		Eye    []float32
		Start  time.Time
		Lights map[string]*struct{ Power uint8 }
		Tally  tally
		Notes  string
	}
	var value any
	var replica scene
	check(t, json.Unmarshal([]byte(`{"Frame":1,"Eye":[0,1],"Lights":{"a":{"Power":1},"b":{}},"Tally":{},"Notes":"n"}`), &value))
	m := newMaster(t, &value)
	check(t, decode(m.snapshot(), &replica))

	root := value.(map[string]any)
	root["Frame"], root["Eye"], root["Start"] = 2.0, []any{0.0, 1.5, int64(2)}, noon.Format(time.RFC3339Nano)
	root["Lights"] = map[string]any{"a": map[string]any{"Power": 9.0}}
	root["Tally"] = map[string]any{"x": int64(1)}
	delete(root, "Notes")
	if _, whole := Replacement(m.commit(&replica)); whole {
		t.Error("the difference replaces the whole value")
	}
	wantEqual(t, replica, scene{
		Frame: 2, Eye: []float32{0, 1.5, 2}, Start: noon,
		Lights: map[string]*struct{ Power uint8 }{"a": {9}}, Tally: tally{map[string]int{"x": 1}},
	})
}

func TestTamperedReplica(t *testing.T) {
	type value struct {
		First  int
		Floats []float64
		Names  []string
		Map    map[string]Base
		Ptr    *Base
		Any    any
	}
	build := func() *value {
		return &value{0, make([]float64, 100), []string{"a", "b"}, map[string]Base{"k": {}}, &Base{}, []any{"a"}}
	}
	v := build()
	m := newMaster(t, v)
	v.First, v.Floats[99], v.Names[1], v.Map["k"], v.Ptr.ID, v.Any = 1, 1, "c", Base{ID: 1}, 1, []any{"b"}
	delta := m.diff()
	for _, c := range []struct {
		want   string
		tamper func(*value)
	}{
		{".Floats", func(v *value) { v.Floats = v.Floats[:5] }},
		{".Names", func(v *value) { v.Names = v.Names[:0] }},
		{".Map", func(v *value) { v.Map = nil }},
		{`.Map["k"]`, func(v *value) { clear(v.Map) }},
		{".Ptr", func(v *value) { v.Ptr = nil }},
		{".Any", func(v *value) { v.Any = nil }},
		{".Any", func(v *value) { v.Any = 7 }},
		{".Any", func(v *value) { v.Any = (chan int)(nil) }},
		{".Any", func(v *value) { v.Any = &v.Any }},
	} {
		replica, want := build(), build()
		c.tamper(replica)
		c.tamper(want)
		wantError(t, patch(delta, replica), ErrType, c.want)
		wantEqual(t, replica, want)
	}
}
