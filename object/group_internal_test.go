package object

import (
	"errors"
	"slices"
	"testing"
)

type selfPacking struct{ N int }

func (*selfPacking) Pack() ([]byte, error) { return nil, nil }
func (*selfPacking) Unpack([]byte) error   { return nil }

func TestAGroupListsItsPackers(t *testing.T) {
	var g Group
	if err := errors.Join(g.Add("b", new(selfPacking)), g.Add("n", new(1)), g.Add("a", new(selfPacking))); err != nil {
		t.Fatal(err)
	}
	if err := g.Add("n", new(selfPacking)); !errors.Is(err, ErrExists) {
		t.Fatalf("a name in use gave %v", err)
	}
	if got := g.packers(); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("the packers are %q", got)
	}
	g.Remove("a")
	g.Remove("b")
	if n := testing.AllocsPerRun(1, func() {
		if got := g.packers(); got != nil {
			t.Errorf("%q are left", got)
		}
	}); n > 0 {
		t.Errorf("%v allocations without a packer", n)
	}
}
