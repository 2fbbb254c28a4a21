package codec

import (
	"testing"

	"github.com/collage/collage/internal/encoding/buffer"
)

// Group has its fields in another order than the public one, and one more.
type Group struct {
	_       int
	members Members `collage:"members"`
	Factory func(name string) any
}

func narrowed(f func(*buffer.Buffer, []byte, []string) error, data []byte, names ...string) ([]byte, error) {
	return written(func(out *buffer.Buffer) error { return f(out, data, names) })
}

func TestNarrowingKeepsTheNamedEntries(t *testing.T) {
	value, got := map[string]int{"a": 1, "b": 2, "": 3}, map[string]int{}
	m := newMaster(t, &value)
	snapshot, err := narrowed(NarrowValue, m.snapshot(), "z", "a")
	check(t, err)
	check(t, decode(snapshot, &got))
	wantEqual(t, got, map[string]int{"a": 1})
	for _, step := range []struct{ value, want map[string]int }{
		{map[string]int{"a": 1, "b": 5}, map[string]int{"a": 1}},
		{map[string]int{"b": 6, "z": 7}, map[string]int{"z": 7}},
		{nil, nil},
		{map[string]int{"a": 8, "b": 9}, map[string]int{"a": 8}},
	} {
		value = step.value
		delta, err := narrowed(NarrowDiff, m.commit(), "z", "a")
		check(t, err)
		check(t, patch(delta, &got))
		wantEqual(t, got, step.want)
	}
}

func TestNarrowingRefusesWhatIsNoMap(t *testing.T) {
	list := []string{"a"}
	m := newMaster(t, &list)
	_, err := narrowed(NarrowValue, m.snapshot(), "a")
	wantError(t, err, ErrType, "want a group")
	list[0] = "b"
	delta := m.commit()
	_, err = narrowed(NarrowDiff, delta, "a")
	wantError(t, err, ErrType, "want a group")
	_, err = narrowed(NarrowDiff, delta[:len(delta)-1], "a")
	wantError(t, err, ErrCorrupt, "longer than the data")
}

func TestAGroupRefusesBadInput(t *testing.T) {
	var g Group
	n := 5
	check(t, g.members.Add("a", &n))
	wantError(t, decode([]byte("\x82\xa1a\x01\xa1a\x02"), &g), ErrCorrupt, "comes twice")
	wantError(t, decode([]byte("\x82\xa1a\x01\x02\x03"), &g), ErrType, "an integer as a key")
	wantError(t, patch([]byte("\x93\x01\xa1a\x07"), &g), ErrCorrupt, "not a difference")
	wantEqual(t, n, 5)
	check(t, g.members.Add("self", &g))
	_, err := tryEncode(&g)
	wantError(t, err, errEncode, "a cycle")
}

func TestAGroupIsAFieldWhenEmbedded(t *testing.T) {
	type world struct {
		Group
		Frame int
	}
	sent, got := world{Frame: 1}, world{Group: Group{Factory: func(string) any { return new(int) }}}
	n := 2
	check(t, sent.members.Add("n", &n))
	m := newMaster(t, &sent)
	check(t, decode(m.snapshot(), &got))
	n = 3
	m.commitOnly(paths("Group.n"), &got)
	wantEqual(t, got.members.Get("n"), &n)
	if check(t, decode([]byte{0xc0}, &got)); got.Factory == nil || len(got.members.Names()) > 0 {
		t.Fatalf("nil left %+v", got)
	}
}
