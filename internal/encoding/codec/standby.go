package codec

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// Partial reports whether a message has had a field or a member that only one side has.
// It needs an Observer.
func (r *Replica) Partial() bool { return r.partial }

// NewShadow copies the value for a master that takes over from the replica's. A graph keeps its numbers.
func (r *Replica) NewShadow() (*Shadow, error) {
	switch {
	case r.untypedGraph:
		return nil, errors.New("a Graph can't be taken over from an any, as its pointers need their Go types")
	case r.graph == nil:
		return r.plan.NewShadow(r.value)
	}
	s, err := r.plan.NewGraph(r.value)
	if err != nil {
		return nil, err
	}
	known := make(numbers, len(r.graph.byNumber))
	for _, t := range r.graph.byNumber {
		known.add(t)
	}
	s.graph.next = 0
	s.graph.renumber(0, known)
	return s, nil
}

// Release makes the value the application's to change, as a master's is.
func (r *Replica) Release() {
	if r.plan.kind != kindGroup {
		return
	}
	s := r.plan.groupAt(r.value).members
	s.decoded, s.declined = false, nil
	for _, m := range s.byName {
		m.state = held
	}
}

// Mirror moves the shadow on by a difference that r has just applied, at a cost that follows the size of that.
// It reports false if the shadow may now differ from the master's.
func (s *Shadow) Mirror(r *Replica, delta []byte) bool {
	scratch := buffer.Get(0)
	defer scratch.Release()
	focus := &Focus{delta: delta}
	if _, err := s.Diff(scratch, r.value, focus); err != nil {
		return false
	}
	g := s.graph
	if g == nil {
		s.Advance()
		return true
	}
	added, next := len(g.pointees)-g.committed, g.next
	s.Advance()
	known := make(numbers, len(focus.added))
	for _, number := range focus.added {
		known.add(r.graph.byNumber[number])
	}
	g.next = next - uint64(added)
	return len(known) == added && g.renumber(len(g.pointees)-added, known) && g.committed-g.released == len(r.graph.byNumber)
}

// numbers are those that a replica's master has given to pointees.
type numbers map[typedAddress]uint64

type typedAddress struct {
	typ     reflect.Type
	address unsafe.Pointer
}

func (n numbers) add(t *replicaPointee) {
	if t != nil && t.address != nil {
		n[typedAddress{t.plan.typ, t.address}] = t.number
	}
}

// renumber gives the pointees from an index on their known numbers, and reports whether each had one.
func (g *graph) renumber(from int, known numbers) (all bool) {
	for _, number := range known {
		g.next = max(g.next, number+1)
	}
	all = true
	for _, t := range g.pointees[from:] {
		var ok bool
		if t.number, ok = known[typedAddress{t.plan.typ, t.live}]; !ok {
			t.number, g.next, all = g.next, g.next+1, false
		}
	}
	byNumber := func(a, b *pointee) int { return cmp.Compare(a.number, b.number) }
	slices.SortFunc(g.pointees[from:], byNumber)
	// A master that took over may not know of a number that was used and released before it came.
	if 0 < from && from < len(g.pointees) && g.pointees[from].number <= g.pointees[from-1].number {
		g.compact()
		g.committed = len(g.pointees)
		slices.SortFunc(g.pointees, byNumber)
	}
	return all
}

// numbered returns the pointee of the version that has a number, or nil.
func (g *graph) numbered(number uint64) *pointee {
	i, found := slices.BinarySearchFunc(g.pointees[:g.committed], number, func(t *pointee, n uint64) int { return cmp.Compare(t.number, n) })
	if !found || g.pointees[i].plan == nil {
		return nil
	}
	return g.pointees[i]
}
