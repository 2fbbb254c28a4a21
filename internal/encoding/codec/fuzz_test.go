package codec

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
)

func TestCorruptValues(t *testing.T) {
	for data, want := range map[string]string{
		"":                                "ends after 0 bytes",
		"\xc1":                            "no valid value",
		"\xcd\x01":                        "no valid value",
		"\x01\x02":                        "1 bytes after",
		"\xdd\xff\xff\xff\xff":            "longer than the data",
		"\xc6\xff\xff\xff\xff":            "longer than the data",
		"\x82\x01\x01":                    "ends after",
		"\x82\x01\x01\x01\x02":            "comes twice",
		strings.Repeat("\x91", 4e6) + "0": "nested more than 128",
		"\xd5\xff\x00\x00":                "a timestamp of 2 bytes",
		"\xd7\xff\xff\xff\xff\xff\x00abc": "nanoseconds",
		"\xc7\x00\x43":                    "without an element type",
		"\xc7\x04\x43\xa3f16":             "bad element type",
		"\xc7\x01\x43\x80":                "bad element type",
		"\xc7\x05\x43\x92\x00\xa2i8":      "bad element type",
		"\xc7\x09\x43\x92\xceabcd\xa2i8":  "bad element type",
		"\xc7\x07\x43\xa3f32\x00\x00\x00": "no whole number",
		"\xc7\x06\x43\x92\x02\xa2i8\x00":  "no whole number",
	} {
		wantError(t, decode([]byte(data), new(any)), ErrCorrupt, want)
	}
}

func TestBadDifferences(t *testing.T) {
	const ranges = "\x03\xa2u8"
	for _, c := range []struct {
		delta string
		class error
		want  string
	}{
		{"\x90", ErrCorrupt, "not a difference"},
		{"\x91\x04", ErrCorrupt, "not a difference"},
		{"\x91\x00", ErrCorrupt, "not a difference"},
		{"\x93\x02\x01\x00", ErrCorrupt, "not a difference"},
		{"\x92\x02\xff", ErrCorrupt, "bad length"},
		{"\x94\x02\x02\x02\x92\x00\x01", ErrCorrupt, "out of order or range"},
		{"\x96\x02\x02\x01\x92\x00\x01\x01\x92\x00\x01", ErrCorrupt, "out of order or range"},
		{"\x92\x02\xce\x7f\xff\xff\xff", ErrType, "shorter"},
		{"\x94\x02\x03\x00\x92\x00\x01", ErrType, "shorter"},
		{"\x93" + ranges + "\xce\x7f\xff\xff\xff", ErrType, "shorter"},
		{"\x95" + ranges + "\x09\x08\xc4\x01x", ErrType, "shorter"},
		{"\x95" + ranges + "\x02\x02\xc4\x01x", ErrCorrupt, "bad range"},
		{"\x95" + ranges + "\x02\x00\xa1x", ErrCorrupt, "a range holds a string"},
		{"\x91\x01", ErrType, "got a map"},
	} {
		value := []byte{7, 8}
		wantError(t, patch([]byte(c.delta), &value), c.class, c.want)
		wantEqual(t, value, []byte{7, 8})
	}
	twice := "\x95\x01\xa4Next\x92\x00\xc0\xa4Next\x91\x01"
	wantError(t, patch([]byte(twice), chain(2)), ErrCorrupt, ".Next: the field comes twice")
}

type everything struct {
	I int8
	U uint32 `msgpack:",omitempty"`
	F float32
	S string
	B []byte
	V []vertex
	P []padded
	A [2]string
	C complex64
	L []tree
	M map[string]*Base
	K map[any][]int
	T time.Time
	D uuid.UUID
	N netip.Addr
	X any
}

func newEverything() *everything {
	return &everything{
		I: -1, U: 300, S: "s", B: make([]byte, 130), V: make([]vertex, 5), P: make([]padded, 12),
		L: []tree{{Name: "a"}, {Next: &tree{}}}, M: map[string]*Base{"a": {1, 2}, "b": nil},
		K: map[any][]int{int64(1): {1}, "a": nil}, T: noon, X: []any{map[string]any{"a": 0.5}},
	}
}

// fuzz feeds bytes to a typed and an untyped replica of one state. Its seeds come from samples.
func fuzz(f *testing.F, sample func(m master) []byte, feed func(data []byte, ptr any) error) {
	snapshot := encode(f, newEverything())
	var typed everything
	var untyped any
	check(f, errors.Join(decode(snapshot, &typed), decode(snapshot, &untyped)))
	for seed := range uint64(40) {
		value := newEverything()
		m := newMaster(f, value)
		generator{rand.New(rand.NewPCG(seed, 1))}.edit(reflect.ValueOf(value).Elem(), 2, 0.03)
		f.Add(sample(m))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, pair := range [][2]any{{new(everything), &typed}, {new(any), &untyped}} {
			replica, before := pair[0], pair[1]
			check(t, decode(snapshot, replica))
			switch err := feed(data, replica); {
			case err == nil:
				_, _ = json.Marshal(replica) // may refuse NaN, but must not panic
			case !errors.Is(err, ErrType) && !errors.Is(err, ErrCorrupt):
				t.Fatalf("an error of no known class: %v", err)
			case !reflect.DeepEqual(before, replica):
				t.Fatalf("the value changed despite %v", err)
			}
		}
		if m := newMaster(t, &untyped); m.doc.Apply(data) == nil {
			after, _ := written(m.doc.Encode)
			check(t, validateAll(after, MaxDepth))
		}
	})
}

func FuzzDecode(f *testing.F) {
	fuzz(f, func(m master) []byte { m.commit(); return m.snapshot() }, decode)
}

func FuzzPatch(f *testing.F) { fuzz(f, master.diff, patch) }

func FuzzMerge(f *testing.F) { fuzz(f, master.propose, merge) }
