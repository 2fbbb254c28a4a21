package codec

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"
)

type shader interface{ shade() }

type glossy struct {
	Gloss float32
	Map   *[]vertex
}

func (*glossy) shade() {}

func init() {
	if err := Register("glossy", reflect.TypeFor[*glossy]()); err != nil {
		panic(err)
	}
}

type joint struct {
	Name   string
	Angles [12]float32
	Shown  bool
	Parent *joint
	Kids   []*joint
	Skin   shader
	ByName map[string]*joint
}

// stump is a joint of another build, which does not reach the skins.
type stump struct {
	Angles [12]float64
	Kids   []*stump
}

func skeleton() *joint {
	root, skin := &joint{ByName: map[string]*joint{}}, &glossy{Map: new(make([]vertex, 5))}
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		root.ByName[name] = &joint{Name: name, Parent: root, Skin: skin}
		root.Kids = append(root.Kids, root.ByName[name])
	}
	return root
}

// A follower is a replica of a graph.
type follower struct {
	Replica
	pointer any
}

func follow(t testing.TB, pointer any, snapshot []byte) *follower {
	t.Helper()
	p, v, err := Of(pointer)
	check(t, err)
	f := &follower{p.Replica(v, Options{Track: true}), pointer}
	check(t, f.Snapshot(snapshot))
	f.ForgetChanges()
	return f
}

// state describes all that the value reaches, and at which addresses.
func (f *follower) state(t testing.TB) (snapshot []byte, addresses []unsafe.Pointer) {
	m := newGraphMaster(t, f.pointer)
	for _, pointee := range m.graph.pointees {
		addresses = append(addresses, pointee.live)
	}
	return m.snapshot(), addresses
}

// refuses gives f bytes, and checks that an error leaves no trace.
func (f *follower) refuses(t testing.TB, feed func([]byte) error, data []byte) error {
	t.Helper()
	before, addresses := f.state(t)
	known := len(f.graph.byNumber)
	err := feed(slices.Clone(data))
	after, now := f.state(t)
	switch {
	case err == nil:
	case !errors.Is(err, ErrType) && !errors.Is(err, ErrCorrupt):
		t.Fatalf("an error of no known class: %v", err)
	case !SameValue(before, after) || !slices.Equal(addresses, now) || len(f.graph.byNumber) != known || len(slices.Collect(f.Changes())) > 0:
		t.Fatalf("the replica changed despite %v", err)
	}
	return err
}

func TestAGraphsFormat(t *testing.T) {
	type link struct {
		N    int8
		Next []*link
	}
	root := &link{}
	root.Next = []*link{root, {N: 1}}
	m := newGraphMaster(t, root)
	wantEqual(t, m.snapshot(), recordedBytes(t, `82 d44500 82 a1 "N" 00 a4 "Next" 92 d44500 d44501  d44501 82 a1 "N" 01 a4 "Next" c0`))

	root.Next = []*link{{N: 2}, {N: 3}, {N: 4}, root}
	wantEqual(t, m.commit(), recordedBytes(t, `9b 01 d44500 93 01 a4 "Next" 99 09 04 93 030001  00 9200d44502 01 9200d44503 02 9200d44504
		d44502 9200 82 a1 "N" 02 a4 "Next" c0  d44503 9200 82 a1 "N" 03 a4 "Next" c0  d44504 9200 82 a1 "N" 04 a4 "Next" c0  d44501 c0`))

	for _, l := range root.Next {
		l.N += 5
	}
	wantEqual(t, m.commit(), recordedBytes(t, `93 01 c404 00020101 91 c70a43 81 a1 "N" a2 "i8" 05070809`))

	var s shader = &glossy{}
	wantEqual(t, encode(t, &s), recordedBytes(t, `81 c70644 "glossy" 82 a5 "Gloss" ca00000000 a3 "Map" c0`))
}

func TestABadGraphChangesNothing(t *testing.T) {
	root := skeleton()
	root.ByName = nil
	m := newGraphMaster(t, root) // the kids are 1 to 6, and their skin is 7
	f := follow(t, new(joint), m.snapshot())
	const rename = `d44501 93 01 a4 "Name" 9200 a1 "x"`
	for delta, want := range map[string]string{
		`95 01 ` + rename + ` d44502 93 01 a6 "Parent" 9200 d44563`:                              "pointee 99, which was never sent",
		`97 01 ` + rename + ` d44502 93 01 a6 "Parent" 9200 d44503 d44503 c0`:                    "pointee 3, which is gone",
		`95 01 ` + rename + ` d44500 c0`:                                                         "pointee 0, which is gone",
		`95 01 ` + rename + ` d44502 93 01 a6 "Parent" 9200 d44507`:                              "is a *codec.glossy here",
		`95 01 ` + rename + ` d44502 93 01 a4 "Name" 9200 d44503`:                                "needs a pointer",
		`95 01 ` + rename + ` d44563 9101`:                                                       "never sent",
		`95 01 ` + rename + ` ` + rename:                                                         "comes twice",
		`95 01 ` + rename + ` 01 c0`:                                                             "an integer as a key",
		`95 01 ` + rename + ` d44500 93 01 a4 "Kids" 93 09 02 96 000001 010001`:                  "moved twice",
		`95 01 ` + rename + ` d44500 93 01 a4 "Kids" 93 09 02 93 000502`:                         "shorter",
		`95 01 ` + rename + ` d44500 93 01 a4 "Kids" 93 09 ce7fffffff 90`:                        "are missing",
		`95 01 ` + rename + ` c402 0201 91 c70d43 81 a5 "Shown" a4 "bool" 01`:                    "a struct for each",
		`95 01 ` + rename + ` c401 02 93 0303 c71243 81 a6 "Angles" 9201 a3 "f32" 00000000`:      "does not place",
		`95 01 ` + rename + ` c401 02 93 0304 c71243 81 a6 "Angles" 9201 a3 "f32" 00000000`:      "got 4 elements",
		`95 01 ` + rename + ` c402 0200 91 c70e43 81 a5 "Shown" a4 "bool" 0101`:                  "comes twice",
		`95 01 ` + rename + ` d44502 93 01 a4 "Skin" 9200 81 c70444 "matt" 80`:                   `.Skin: got the type "matt" for codec.shader, which is not registered here; call object.RegisterType`,
		`97 01 ` + rename + ` d44502 93 01 a6 "Parent" 9200 d44520  d44520 9200 81 a4 "Name" 07`: "joint.Name: got an integer",
	} {
		err := f.refuses(t, f.Patch, recordedBytes(t, delta))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("%s: got error %v, want %q", delta, err, want)
		}
	}
	root.Kids[1].Parent, root.Kids = root.Kids[2], root.Kids[1:]
	check(t, f.Patch(m.commit()))
	wantEqual(t, f.pointer, root)
}

func FuzzGraph(f *testing.F) {
	first := skeleton()
	first.ByName = nil // its order would change the numbers from run to run
	snapshot := newGraphMaster(f, first).snapshot()
	for _, edit := range []func(*joint){
		func(j *joint) { j.Kids = append(j.Kids[1:], j.Kids[0]) },
		func(j *joint) { j.Kids = j.Kids[2:] },
		func(j *joint) { j.ByName = map[string]*joint{"new": {Kids: j.Kids[:2], Skin: &glossy{}}} },
		func(j *joint) { (*j.Kids[0].Skin.(*glossy).Map)[2].UV.U = 1 },
		func(j *joint) {
			for _, kid := range j.Kids {
				kid.Angles[1], kid.Shown = 1, true
			}
		},
	} {
		root := skeleton()
		root.ByName = nil
		m := newGraphMaster(f, root)
		edit(root)
		f.Add(m.commit(), false)
		f.Add(m.snapshot(), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, isSnapshot bool) {
		for _, pointer := range []any{new(joint), new(stump), new(any)} {
			r := follow(t, pointer, snapshot)
			feed := r.Patch
			if isSnapshot {
				feed = r.Snapshot
			}
			if _, untyped := pointer.(*any); untyped {
				_ = feed(data)
			} else if r.refuses(t, feed, data) != nil {
				check(t, r.Snapshot(snapshot))
			}
		}
		doc, err := NewDocument(snapshot)
		if check(t, err); doc.Apply(data) == nil {
			after, _ := written(doc.Encode)
			check(t, validateAll(after, 2*MaxDepth))
		}
	})
}
