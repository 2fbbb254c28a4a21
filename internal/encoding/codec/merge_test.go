package codec

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/testutil/race"
)

type board struct {
	Names  []string
	Points []float32
	Mesh   []padded
	Tags   map[string]int
	Lists  map[string][]int
	Color  [3]uint8
	ID     uuid.UUID
	Log    []string `msgpack:",omitempty"`
	Limits Base     `msgpack:",omitempty"`
}

func TestMergeKeepsBothSidesChanges(t *testing.T) {
	type (
		strs   = []string
		floats = []float32
		ints   = map[string]int
		lists  = map[string][]int
	)
	long := func(even, odd float32) floats { return slices.Repeat(floats{even, odd}, 5000) }
	for name, c := range map[string]struct {
		base, master, replica, want board
		refused                     string
	}{
		"edit and append": {
			base:    board{Names: strs{"a", "b"}, Points: floats{1, 2}},
			master:  board{Names: strs{"a", "b", "c"}, Points: floats{1, 2, 3}},
			replica: board{Names: strs{"A", "b"}, Points: floats{9, 2}},
			want:    board{Names: strs{"A", "b", "c"}, Points: floats{9, 2, 3}},
		},
		"both append": {
			base:    board{Names: strs{"a"}, Points: floats{1}, Mesh: []padded{}},
			master:  board{Names: strs{"a", "m"}, Points: floats{1, 2}, Mesh: []padded{{N: 1}}},
			replica: board{Names: strs{"A", "r"}, Points: floats{9, 3}, Mesh: []padded{{N: 2}}},
			want:    board{Names: strs{"A", "m", "r"}, Points: floats{9, 2, 3}, Mesh: []padded{{N: 1}, {N: 2}}},
		},
		"both start from nil": {
			master:  board{Names: strs{"m"}, Mesh: []padded{{N: 1}}, Tags: ints{"m": 1}, Lists: lists{"k": {1}}, Log: strs{"m"}},
			replica: board{Names: strs{"r"}, Mesh: []padded{{N: 2}}, Tags: ints{"r": 2}, Lists: lists{"k": {2}}, Log: strs{"r"}},
			want: board{
				Names: strs{"m", "r"}, Mesh: []padded{{N: 1}, {N: 2}}, Tags: ints{"m": 1, "r": 2},
				Lists: lists{"k": {1, 2}}, Log: strs{"m", "r"},
			},
		},
		"truncate and append": {
			base:    board{Names: strs{"a", "b", "c"}, Points: floats{1, 2, 3}},
			master:  board{Names: strs{"a", "b", "c", "m"}, Points: floats{1, 2, 3, 4, 5, 6}},
			replica: board{Names: strs{"A"}, Points: floats{1, 2}},
			want:    board{Names: strs{"A", "m"}, Points: floats{1, 2, 4, 5, 6}},
		},
		"nil and append": {
			base:   board{Names: strs{"a"}, Points: floats{1}, Tags: ints{"a": 1}, Log: strs{"a"}},
			master: board{Names: strs{"a", "m"}, Points: floats{1, 2}, Tags: ints{"a": 1, "m": 2}, Log: strs{"a", "m"}},
			want:   board{Names: strs{"m"}, Points: floats{2}, Tags: ints{"m": 2}, Log: strs{"m"}},
		},
		"the master truncates": {
			base:    board{Names: strs{"a", "b"}, Points: floats{1, 2, 3}},
			master:  board{Names: strs{"a"}, Points: floats{1}},
			replica: board{Names: strs{"a", "b", "r"}, Points: floats{1, 2}},
			want:    board{Names: strs{"a", "r"}, Points: floats{1}},
		},
		"neighbours": {
			base:    board{Points: long(0, 0)},
			master:  board{Points: long(1, 0), Color: [3]uint8{0, 1, 0}, Limits: Base{ID: 1}},
			replica: board{Points: long(0, 2), Color: [3]uint8{2, 0, 2}, Limits: Base{Shared: 2}},
			want:    board{Points: long(1, 2), Color: [3]uint8{2, 1, 2}, Limits: Base{1, 2}},
		},
		"a field becomes zero": {base: board{Limits: Base{ID: 1}}, master: board{Limits: Base{1, 2}}, want: board{Limits: Base{0, 2}}},
		"a UUID is one value":  {master: board{ID: uuid.UUID{1}}, replica: board{ID: uuid.UUID{0, 2}}, want: board{ID: uuid.UUID{0, 2}}},
		"an item is gone": {
			base: board{Names: strs{"a", "b"}}, master: board{Names: strs{"a"}}, replica: board{Names: strs{"A", "B"}},
			refused: "no longer has",
		},
		"an element is gone": {
			base: board{Points: floats{1, 2}}, master: board{Points: floats{1}}, replica: board{Names: strs{"r"}, Points: floats{8, 9}},
			refused: "[1]: it was changed",
		},
		"a key is gone": {
			base: board{Tags: ints{"a": 1}}, replica: board{Tags: ints{"a": 2, "b": 3}}, refused: "no longer has",
		},
	} {
		t.Run(name, func(t *testing.T) {
			value := c.base
			replica := newMaster(t, &value)
			value = c.replica
			for _, target := range []any{new(board), new(any)} {
				check(t, decode(encode(t, &c.master), target))
				if err := merge(replica.propose(), target); c.refused == "" {
					check(t, err)
				} else {
					wantError(t, err, ErrType, c.refused)
					c.want = c.master
				}
				var got board
				check(t, decode(encode(t, target), &got))
				wantEqual(t, got, c.want)
			}
		})
	}
}

func TestMergeIntoOtherTypes(t *testing.T) {
	var value struct {
		Wide, Cleared, Fixed []int8
		Tally                map[string]int
		Extra                []string
	}
	value.Cleared = []int8{1}
	replica := newMaster(t, &value)
	value.Wide, value.Cleared, value.Fixed = []int8{2}, nil, []int8{3, 4}
	value.Tally, value.Extra = map[string]int{"r": 2}, []string{"x"}
	type other struct {
		Wide, Cleared []float64
		Fixed         [2]int
		Tally         tally
	}
	got := other{Wide: []float64{1}, Tally: tally{map[string]int{"m": 1}}}
	check(t, merge(replica.propose(), &got))
	wantEqual(t, got, other{[]float64{1, 2}, nil, [2]int{3, 4}, tally{map[string]int{"m": 1, "r": 2}}})
}

func TestProposalsAreRecorded(t *testing.T) {
	value := map[string][]string{"a": {"x"}}
	replica := newMaster(t, &value)
	wantEqual(t, len(replica.propose()), 0)
	for _, step := range []struct {
		list []string
		want string
	}{
		{[]string{"x", "y"}, "\x95\x04\x01\x02\x01\x92\x00\xa1y"},
		{nil, "\x92\x07\x93\x04\x02\x00"},
		{[]string{}, "\x93\x06\x90\x93\x04\x00\x00"},
	} {
		value["a"] = step.list
		wantEqual(t, string(replica.propose()), "\x93\x01\xa1a"+step.want)
		wantError(t, patch(replica.propose(), &value), ErrCorrupt, "not a difference")
		replica.commit()
	}
	mixed := map[string]any{"a": []byte{1, 2}}
	replica = newMaster(t, &mixed)
	mixed["a"] = []byte{1, 3}
	wantEqual(t, string(replica.propose()), "\x93\x01\xa1a\x96\x05\xa2u8\x02\x02\x01\xc4\x01\x03")
	mixed["a"] = true
	wantEqual(t, string(replica.propose()), "\x93\x01\xa1a\x92\x08\xc3")
}

func TestDeepestValueCanBeProposed(t *testing.T) {
	type nest map[string]nest
	var value, got nest
	replica := newMaster(t, &value)
	for range MaxDepth {
		value = nest{"in": value}
	}
	check(t, merge(replica.propose(), &got))
	wantEqual(t, got, value)
}

func TestMergingIntoTheBaseGivesTheReplica(t *testing.T) {
	const fuel = 3
	for seed := range race.Seeds(600) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(seed, 2))}
			typ := g.typ(3, false)
			value := g.make(typ, fuel)
			replica := newMaster(t, value.Addr().Interface())
			for step := range 8 {
				typed, untyped, relayed := reflect.New(typ), new(any), reflect.New(typ)
				check(t, decode(replica.snapshot(), typed.Interface()))
				check(t, decode(replica.snapshot(), untyped))
				g.edit(value, fuel, pick(g, 0.03, 0.2, 0.7))
				if proposal := replica.propose(); len(proposal) > 0 {
					readable(t, proposal)
					check(t, merge(proposal, typed.Interface()))
					check(t, merge(proposal, untyped))
				}
				check(t, decode(encode(t, untyped), relayed.Interface()))
				if !same(t, value, typed.Elem(), false) || !same(t, value, relayed.Elem(), false) {
					t.Fatalf("step %d, %v\nreplica: %+v\ntyped: %+v\nuntyped: %+v", step, typ, value, typed.Elem(), *untyped)
				}
				replica.commit()
			}
		})
	}
}
