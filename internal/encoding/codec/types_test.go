package codec

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/big"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/google/uuid"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/collage/collage/internal/encoding/buffer"
)

var noon = time.Date(2024, 5, 6, 12, 0, 0, 7, time.UTC)

type selfPointer *selfPointer

// tally encodes itself as a map, in Go's random order.
type tally struct{ counts map[string]int }

func (t tally) EncodeMsgpack(e *msgpack.Encoder) error  { return e.Encode(t.counts) }
func (t *tally) DecodeMsgpack(d *msgpack.Decoder) error { return d.Decode(&t.counts) }

// moody does what its text says.
type moody struct{ text []byte }

func (m moody) MarshalMsgpack() ([]byte, error) {
	switch string(m.text) {
	case "panic":
		panic("in a mood")
	case "fail":
		return nil, io.ErrClosedPipe
	}
	return m.text, nil
}

func (m *moody) UnmarshalMsgpack(b []byte) error {
	if m.text = b; string(b) == "\xa5panic" {
		panic("in a mood")
	}
	return nil
}

// stamp overrides the marshaler that it inherits.
type stamp struct {
	time.Time
	zone byte
}

func (s stamp) MarshalBinary() ([]byte, error) { return []byte{s.zone}, nil }

func (s *stamp) UnmarshalBinary(b []byte) error {
	if len(b) != 1 {
		return io.ErrUnexpectedEOF
	}
	s.zone = b[0]
	return nil
}

func TestRefusals(t *testing.T) {
	loop := &tree{}
	loop.Kids = []tree{{}, {Next: loop}}
	self := map[string]any{}
	self["me"] = self
	var boxed any
	boxed = &boxed
	for want, ptr := range map[string]any{
		"value.In.C: chan int is not data": &struct{ In struct{ C chan int } }{},
		"value.F[]: func() is not data":    &struct{ F []func() }{},
		"value.P: unsafe.Pointer":          &struct{ P unsafe.Pointer }{},
		"value.E: this error holds a *errors.errorString, which is not registered; call object.RegisterType": &struct{ E error }{io.EOF},
		"value.M: the keys of":               &struct{ M map[[1]*int]int }{},
		"nothing but pointers":               new(selfPointer),
		"value[1]: holds a chan bool":        &[]any{1, make(chan bool)},
		"tree.Kids[1].Next.Kids: a cycle":    loop,
		`value["me"]: a cycle`:               &self,
		"value: a cycle":                     &boxed,
		"nested more than 128":               chain(MaxDepth + 1),
		"NaN":                                &map[float64]int{math.NaN(): 1},
		"[1]: two keys have the same":        &map[any]int{int8(1): 1, 1: 2},
		"value.M: marshaling codec.moody: p": &struct{ M moody }{moody{[]byte("panic")}},
		"closed pipe":                        &moody{[]byte("fail")},
		"does not give one valid value":      &moody{[]byte("\x92\x01")},
		`value.B: field A has the name "A"`: &struct {
			A int
			B int `msgpack:"A"`
		}{},
		"value.N: only a struct": &struct {
			N int `msgpack:",inline"`
		}{},
	} {
		data, err := tryEncode(ptr)
		wantError(t, err, errEncode, want)
		if len(data) > 0 || errors.Is(err, ErrCorrupt) {
			t.Errorf("%s: left %d bytes, with %v", want, len(data), err)
		}
	}
	for _, ptr := range []any{nil, 7, (*int)(nil)} {
		if _, _, err := Of(ptr); err == nil || !strings.Contains(err.Error(), "need a pointer") {
			t.Errorf("Of(%#v): %v", ptr, err)
		}
	}
}

func chain(n int) (first *tree) {
	for range n {
		first = &tree{Next: first}
	}
	return first
}

func TestDeepestValueCanBePatched(t *testing.T) {
	value, replica := chain(MaxDepth), new(tree)
	m := newMaster(t, value)
	check(t, decode(m.snapshot(), replica))
	last := value
	for last.Next != nil {
		last = last.Next
	}
	last.Name = "last"
	m.commit(replica)
	wantEqual(t, replica, value)

	last.Next = &tree{}
	delta, err := written(func(out *buffer.Buffer) error { _, err := m.Diff(out, m.v, nil); return err })
	wantError(t, err, errEncode, "nested more than")
	last.Next = nil
	wantEqual(t, len(delta)+len(m.diff()), 0)
}

func TestOversizedSliceIsRefused(t *testing.T) {
	l := layoutOf(&Plan{kind: kindFloat, size: 8, typ: reflect.TypeFor[float64]()})
	check(t, l.checkLength(1<<26))
	wantError(t, l.checkLength(1<<29), errEncode, "split it")
}

type Base struct{ ID, Shared int }

type hidden struct{ Depth int }

func TestFields(t *testing.T) {
	type when time.Time
	type value struct {
		sync.Mutex
		Base
		hidden
		*padded
		time.Time
		Shared  string
		Renamed int    `msgpack:"r"`
		Skipped func() `msgpack:"-"`
		Empty   []int  `msgpack:",omitempty"`
		Absent  []int  `msgpack:",omitempty"`
		When    when
		Stamp   stamp
		private int
	}
	build := func(private int) *value {
		return &value{
			Base: Base{1, 2}, hidden: hidden{3}, padded: &padded{N: 4}, Time: noon, Shared: "outer", Renamed: 5,
			Empty: []int{}, When: when(noon), Stamp: stamp{zone: 6}, private: private,
		}
	}
	data := encode(t, build(1))
	replica := &value{Absent: []int{1}, private: 2}
	check(t, decode(data, replica))
	wantEqual(t, replica, build(2))
	wantEqual(t, asJSON(t, data), `{"Base.Shared":2,"Depth":3,"Empty":[],"ID":1,"Shared":"outer","Stamp":"Bg==",`+
		`"Time":"2024-05-06T12:00:00.000000007Z","When":"2024-05-06T12:00:00.000000007Z",`+
		`"padded":{"N":4,"On":false,"X":0},"r":5}`)
}

func asJSON(t *testing.T, data []byte) string {
	t.Helper()
	var x any
	check(t, decode(data, &x))
	text, err := json.Marshal(x)
	check(t, err)
	return string(text)
}

func TestManyFields(t *testing.T) {
	fields := make([]reflect.StructField, 150)
	for i := range fields {
		fields[i] = reflect.StructField{Name: "F" + strings.Repeat("x", i), Type: reflect.TypeFor[int](), Tag: `msgpack:",omitempty"`}
	}
	typ := reflect.StructOf(fields)
	value, replica := reflect.New(typ), reflect.New(typ)
	for i := range fields {
		value.Elem().Field(i).SetInt(int64(i % 3))
		replica.Elem().Field(i).SetInt(9)
	}
	check(t, decode(encode(t, value.Interface()), replica.Interface()))
	wantEqual(t, replica.Interface(), value.Interface())
}

func TestUntypedValues(t *testing.T) {
	for _, c := range []struct{ in, want any }{
		{uint8(7), int64(7)},
		{uint64(math.MaxUint64), uint64(math.MaxUint64)},
		{float32(0.5), float32(0.5)},
		{[2]byte{1, 2}, []byte{1, 2}},
		{[]int{-1}, []int64{-1}},
		{[]bool{true}, []bool{true}},
		{complex64(1 + 2i), []float32{1, 2}},
		{noon.In(time.FixedZone("", 3600)), noon},
		{big.NewInt(12), "12"},
		{[]string{"a"}, []any{"a"}},
		{map[int]bool{1: true}, map[any]any{int64(1): true}},
		{map[[1]byte]bool{{9}: true}, map[any]any{Opaque("\xc4\x01\x09"): true}},
		{moody{[]byte("\xd4\x05\x01")}, Opaque("\xd4\x05\x01")},
	} {
		var got any
		check(t, decode(encode(t, &c.in), &got))
		wantEqual(t, got, c.want)
	}
	wantEqual(t, asJSON(t, encode(t, &[]padded{{true, 0.5, -2}, {X: math.NaN()}})),
		`[{"On":true,"X":0.5,"N":-2},{"On":false,"X":null,"N":0}]`)
	wantEqual(t, asJSON(t, encode(t, &[][2]float32{{0.1, 2}})), `[[0.1,2]]`)
	wantEqual(t, asJSON(t, []byte("\xd4\x05\x01")), `"d40501"`)
	wantEqual(t, Opaque(encode(t, &Base{1, 2})).String(), "map[ID:1 Shared:2]")
}

func TestCustomCoders(t *testing.T) {
	type value struct {
		Tally tally
		Moody moody
	}
	v := value{tally{map[string]int{"a": 1, "b": 2, "c": 3, "d": 4}}, moody{[]byte("\xa2ok")}}
	var replica value
	m := newMaster(t, &v)
	check(t, decode(m.snapshot(), &replica))
	for range 20 {
		wantEqual(t, len(m.diff()), 0)
	}
	delete(v.Tally.counts, "a")
	m.commit(&replica)
	wantEqual(t, replica, v)

	bad := encode(t, &map[string]any{"Tally": nil, "Moody": "panic"})
	wantError(t, decode(bad, &replica), ErrType, ".Moody: unmarshaling codec.moody: panic: in a mood")
	wantEqual(t, replica, v)
}

func TestAgreesWithTheMsgpackPackage(t *testing.T) {
	type value struct {
		Base
		Small  int8 `msgpack:"s"`
		Large  uint64
		Text   string
		Bytes  []byte
		Names  []string
		ByID   map[int]float32
		UUID   uuid.UUID
		Number *big.Int
		Times  []time.Time
	}
	v := value{
		Base{-40000, 300}, -100, 1 << 63, strings.Repeat("x", 70000), []byte{1}, make([]string, 20),
		map[int]float32{-1: 0.5}, uuid.UUID{1}, big.NewInt(-5),
		[]time.Time{noon, noon.Truncate(time.Second), noon.AddDate(-100, 0, 0)},
	}
	var theirs, ours value
	check(t, msgpack.Unmarshal(encode(t, &v), &theirs))
	for i := range theirs.Times {
		theirs.Times[i] = theirs.Times[i].UTC()
	}
	wantEqual(t, theirs, v)
	data, err := msgpack.Marshal(v)
	check(t, err)
	check(t, decode(data, &ours))
	wantEqual(t, ours, v)
}

// A counter's marshaler writes to its receiver.
type counter struct{ n, calls byte }

func (c *counter) MarshalBinary() ([]byte, error) { c.calls++; return []byte{c.n}, nil }
func (c *counter) UnmarshalBinary(b []byte) error { c.n = b[0]; return nil }

func TestAMarshalerGetsACopyOfWhatAnInterfaceHolds(t *testing.T) {
	var value any = counter{n: 7}
	if delta := newMaster(t, &value).commit(); delta != nil {
		t.Errorf("the difference is %x", delta)
	}
	wantEqual(t, value, counter{n: 7})
}
