package untyped

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
)

type vertex struct {
	Position [3]float32
	Bone     uint8
}

type model struct {
	Name     string
	Vertices []vertex
	Cues     map[int]string
	Parts    []map[string]float64
}

func someModel() model {
	return model{"m", []vertex{{}, {[3]float32{1, 2, 3}, 7}}, map[int]string{-4: "back"}, []map[string]float64{{"a.b": 0.5}}}
}

func untypedOf(t *testing.T, typed any) *Value {
	v := new(Value)
	if err := codec.Transcode(&v.Root, typed); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestGet(t *testing.T) {
	v := untypedOf(t, new(someModel()))
	for path, want := range map[string]string{
		"Name": "m", "Vertices.1.Position.2": "3", "Vertices.1.Bone": "7", "Cues.-4": "back", `Parts.0."a.b"`: "0.5",
		"Vertices.2":  `no such field: Vertices has 2 items, counted from 0, and no "2"`,
		"Parts.0.a.b": `no such field: Parts.0 has no "a"`,
		"Name.x":      `no such field: Name has no "x"`,
		"Name.":       `bad path: "Name." has an empty step, or bad quotes`,
		`"Name"x`:     `bad path: "\"Name\"x" has an empty step, or bad quotes`,
	} {
		part, err := v.Get(path)
		if err != nil {
			part.Value = err
		}
		if got := fmt.Sprint(part.Value); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestEditsMatchThoseOfTheTypedValue(t *testing.T) {
	random, want := rand.New(rand.NewPCG(1, 2)), someModel()
	v := untypedOf(t, &want)
	for step := range 2000 {
		var err error
		n, i, p := random.IntN(200), random.IntN(len(want.Vertices)), random.IntN(len(want.Parts))
		switch random.IntN(7) {
		case 0:
			want.Vertices[i].Position[n%3], err = float32(n)/4, v.Set(fmt.Sprintf("Vertices.%d.Position.%d", i, n%3), float64(n)/4)
		case 1:
			want.Vertices[i].Bone, err = uint8(n), v.Set(fmt.Sprintf("Vertices.%d.Bone", i), int64(n))
		case 2:
			want.Vertices, err = append(want.Vertices, make([]vertex, 9)...)[:1+n%9], v.Resize("Vertices", 1+n%9)
		case 3:
			want.Cues[n], err = fmt.Sprint(step), v.Set(fmt.Sprint("Cues.", n), fmt.Sprint(step))
		case 4:
			if _, has := want.Cues[n]; has {
				delete(want.Cues, n)
				err = v.Remove(fmt.Sprint("Cues.", n))
			}
		case 5:
			err = v.Set(fmt.Sprintf("Parts.%d.x", len(want.Parts)), float64(n))
			want.Parts = append(want.Parts, map[string]float64{"x": float64(n)})
		case 6:
			if p > 0 {
				want.Parts, err = append(want.Parts[:p], want.Parts[p+1:]...), v.Remove(fmt.Sprint("Parts.", p))
			}
		}
		var got model
		if err = errors.Join(err, codec.Transcode(&got, &v.Root)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("step %d: got %v, %v\nwant %v", step, got, err, want)
		}
	}
}

func TestAnEditThatFailsChangesNothing(t *testing.T) {
	v := untypedOf(t, new(someModel()))
	for i, err := range []error{
		v.Set("Vertices.1.Bone", int64(256)), v.Set("Vertices.1.Position", "x"), v.Set("Vertices.0.New", true), v.Set("Parts.2.x", true),
		v.Set("New.0", true), v.Set("Name.x", true), v.Set(strings.Repeat("a.", 200)+"a", true), v.Remove("Vertices.0"), v.Remove(""),
		v.Resize("Parts", -1), v.Resize("Vertices", 1<<31-1), v.SetType("Name", "\xff"),
	} {
		if err == nil {
			t.Errorf("edit %d was taken", i)
		}
	}
	if want := untypedOf(t, new(someModel())); !reflect.DeepEqual(v.Root, want.Root) {
		t.Errorf("got %v", v.Root)
	}
}

func TestTheStepOfEachKeyLeadsToItsValue(t *testing.T) {
	keys := []any{"", "1", int64(1), "a.b", `"`, "#0", "\xff", "true", true, nil, 0.5, uint64(1 << 63), "é", "01"}
	m := map[any]any{}
	for i, key := range keys {
		m[key] = i
	}
	listed, _ := Keys(m)
	for _, key := range listed {
		if part, err := (&Value{Root: m}).Get(key.Step); err != nil || part.Value != m[key.Value] {
			t.Errorf("%s leads to %v, %v", key.Step, part.Value, err)
		}
	}
	if len(listed) != len(keys) {
		t.Errorf("got %v", listed)
	}
}

func TestThePathOfAChangeLeadsToItsValue(t *testing.T) {
	for _, key := range []any{nil, true, 1e6, float32(1e-5), time.Unix(1, 5).UTC(), [2]int8{1, 2}} {
		var v Value
		plan, root, _ := codec.Of(&v.Root)
		replica := plan.Replica(root, codec.Options{Track: true})
		for n := range 2 {
			var sent any = map[any]any{key: n, "other": strings.Repeat("x", 100)}
			var out buffer.Buffer
			replica.ForgetChanges()
			if err := errors.Join(plan.Encode(&out, unsafe.Pointer(&sent)), replica.Snapshot(out.B)); err != nil {
				t.Fatal(err)
			}
		}
		path := v.ChangePath(slices.Collect(replica.Changes())[0].Path)
		if part, err := v.Get(path); err != nil || part.Value != int64(1) {
			t.Errorf("%s leads to %v, %v", path, part.Value, err)
		}
	}
}

func TestAMapThatWasReplacedIsNotKept(t *testing.T) {
	var v Value
	for range 100 {
		if err := errors.Join(v.Set("m", map[string]any{}), v.Set("m.1", true), v.Set("m.2", true)); err != nil {
			t.Fatal(err)
		}
	}
	if len(v.spelled) > 1 {
		t.Errorf("%d maps are kept", len(v.spelled))
	}
}
