package codec

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/testutil/race"
)

// These are the examples of doc/internals/encoding.md.
func TestWireFormat(t *testing.T) {
	type point struct {
		X  int16
		On bool
	}
	wantEqual(t, string(encode(t, &[]float32{1})), "\xc7\x08\x43\xa3f32\x00\x00\x80\x3f")
	wantEqual(t, string(encode(t, &[]point{{258, true}})), "\xc7\x12\x43\x82\xa1X\xa3i16\xa2On\xa4bool\x02\x01\x01")

	value := struct {
		N     int
		Names []string
		Tags  map[string]bool
		Data  []uint16
	}{1, []string{"a"}, map[string]bool{"x": true}, make([]uint16, 100)}
	m := newMaster(t, &value)
	value.N = 2
	wantEqual(t, string(m.commit()), "\x93\x01\xa1N\x92\x00\x02")
	value.Names = append(value.Names, "b")
	wantEqual(t, string(m.commit()), "\x93\x01\xa5Names\x94\x02\x02\x01\x92\x00\xa1b")
	delete(value.Tags, "x")
	wantEqual(t, string(m.commit()), "\x93\x01\xa4Tags\x93\x01\xa1x\xc0")
	value.Data[3] = 7
	wantEqual(t, string(m.commit()), "\x93\x01\xa4Data\x95\x03\xa3u16\xcc\xc8\x06\xc4\x02\x07\x00")
}

func TestReplace(t *testing.T) {
	value, replica := Base{1, 2}, Base{}
	p, v, err := Of(&value)
	check(t, err)
	direct, err := written(func(out *buffer.Buffer) error {
		_, err := p.EncodeReplace(out, v)
		return err
	})
	check(t, err)
	wantEqual(t, string(direct), replacePrefix+string(encode(t, &value)))
	snapshot, _ := Replacement(direct)
	wantEqual(t, snapshot, encode(t, &value))
	check(t, patch(direct, &replica))
	wantEqual(t, replica, value)
	wantError(t, patch(direct, new(padded)), ErrType, "no field in common")
}

func TestLargeSlices(t *testing.T) {
	t.Run("vertex", func(t *testing.T) { editLarge(t, 50e6, vertex{Pos: [3]float32{1, 2, 3}}) })
	t.Run("float32", func(t *testing.T) { editLarge(t, 4e6, float32(0.1)) })
	t.Run("byte", func(t *testing.T) { editLarge(t, 4e6, byte(1)) })
	t.Run("padded", func(t *testing.T) { editLarge(t, 1e6, padded{true, 0.1, 3}) })
}

func editLarge[T comparable](t *testing.T, size int, mark T) {
	if race.Enabled {
		size = 1e6
	}
	unit := int(unsafe.Sizeof(mark))
	value, replica := make([]T, size/unit, size/unit+1000), []T(nil)
	m := newMaster(t, &value)
	check(t, decode(m.snapshot(), &replica))
	commit := func(what string, limit int) {
		t.Helper()
		if n := len(m.commit(&replica)); n == 0 || n > limit+100 || !slices.Equal(value, replica) {
			t.Fatalf("%s: %d bytes, want at most %d; equal: %v", what, n, limit+100, slices.Equal(value, replica))
		}
	}
	set := func(from, n, step int) {
		for i := range n {
			value[from+i*step] = mark
		}
	}
	set(len(value)/3, 4096/unit, 1)
	commit("a 4 KB edit", 4096)
	set(0, 65536/unit, 1)
	set(len(value)/2, 100, 1024/unit)
	commit("a long edit, then scattered ones", 65536+100*(unit+spanCost))
	value = append(value, mark, mark)
	commit("growth", 2*unit)
	value = value[:len(value)/8]
	commit("truncation", 0)
	clear(value)
	commit("undoing", 65536)
	set(0, len(value), 1)
	commit("a whole change", len(value)*unit)
	if size := m.Size(); size < len(m.snapshot()) || size > len(m.snapshot())+2*tailRoom {
		t.Errorf("Size is %d for a snapshot of %d", size, len(m.snapshot()))
	}
}

func TestPaddingIsNeitherComparedNorSent(t *testing.T) {
	value := make([]padded, 50)
	m := newMaster(t, &value)
	clean := encode(t, &value)
	for i := range value {
		bytesAt(unsafe.Pointer(&value[i]), 2)[1] = 0xaa
	}
	if len(m.diff()) > 0 || !bytes.Equal(encode(t, &value), clean) {
		t.Error("padding shows")
	}
}

func TestNegativeZeroKey(t *testing.T) {
	value, replica := map[float64]int{0: 1}, map[float64]int{0: 1}
	m := newMaster(t, &value)
	value = map[float64]int{math.Copysign(0, -1): 2}
	m.commit(&replica)
	wantEqual(t, replica, value)
}

func TestOnlyALaterSnapshotReusesRawCapacity(t *testing.T) {
	replica, value := make([]vertex, 10, 2000), make([]vertex, 1000)
	p, v, err := Of(&replica)
	check(t, err)
	r, given := p.Replica(v, Options{}), &replica[0]
	if check(t, r.Snapshot(encode(t, &value))); len(replica) != 1000 || &replica[0] == given {
		t.Error("the application's slice was written")
	}
	own := &replica[0]
	value = value[:900]
	if check(t, r.Snapshot(encode(t, &value))); len(replica) != 900 || &replica[0] != own {
		t.Error("the replica's slice was not reused")
	}
}

type frame struct {
	Number  uint64
	Angle   float64
	Eye     [3]float32
	Title   string
	Payload [64]byte
	Extra   []byte
	ID      uuid.UUID
	At      time.Time
}

func TestSmallStructsAllocateNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes pools drop their contents")
	}
	value, replica := frame{Title: "wall", Extra: make([]byte, 300)}, frame{}
	m := newMaster(t, &value)
	check(t, decode(m.snapshot(), &replica))
	out := buffer.Get(1024)
	defer out.Release()
	edit := func() {
		out.B = out.B[:0]
		value.Number = value.Number*3 + 1
		value.Angle++
		value.Eye[1]++
		value.Payload[9]++
		value.Extra[200]++
		value.ID[0]++
		value.At = noon.Add(time.Duration(value.Angle))
	}
	r := m.plan.Replica(unsafe.Pointer(&replica), Options{})
	for name, step := range map[string]func(){
		"Diff, Advance and Patch": func() {
			edit()
			_, err := m.Diff(out, m.v, nil)
			check(t, err)
			m.Advance()
			check(t, m.plan.Patch(out.B, unsafe.Pointer(&replica)))
		},
		"Encode and Snapshot": func() {
			edit()
			check(t, m.plan.Encode(out, m.v))
			check(t, r.Snapshot(out.B))
		},
	} {
		if n := testing.AllocsPerRun(100, step); n > 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
		wantEqual(t, replica, value)
	}
}
