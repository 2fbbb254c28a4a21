package codec

import (
	"errors"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// A Shadow is the master's private copy of the last committed state. Only Diff and Advance read
// the value. It is not safe for concurrent use, not even for Diff alone.
type Shadow struct {
	plan     *Plan
	copy     unsafe.Pointer
	graph    *graph  // nil for a tree
	pending  *differ // of the last Diff, if that found a change
	repeat   *Repeat
	lastSize int // of a difference
}

// A Focus limits a Diff to parts of the value, at a cost that follows their size.
//
// It goes beyond them only where a difference has nothing to build on: what is new, or was or
// has become nil, is taken whole, and a ranged slice brings its length and all that it has gained.
type Focus struct {
	Parts   []Part
	Touched []any // pointers in a graph
	Graph   bool  // it is meant for one, even if none is touched

	delta []byte   // in place of those: all that this difference has written to
	added []uint64 // its pointees that are new
}

// NewShadow copies the state of *v.
func (p *Plan) NewShadow(v unsafe.Pointer) (*Shadow, error) {
	s := &Shadow{plan: p, copy: p.shadow.new()}
	return s, s.fill(func(d *differ) error { return p.blame(d.copy(p, v, s.copy)) })
}

// NewGraph is NewShadow for a value whose pointers keep their identity. Each Diff has to get the same v.
func (p *Plan) NewGraph(v unsafe.Pointer) (*Shadow, error) {
	p, err := planFor(p.typ, true)
	if err != nil {
		return nil, err
	}
	s := &Shadow{plan: p, graph: newGraph(p, v)}
	return s, s.fill((*differ).copyGraph)
}

func (s *Shadow) fill(f func(*differ) error) error {
	scratch := buffer.Get(0)
	defer scratch.Release()
	d := newDiffer(scratch, s.graph)
	defer d.release()
	defer s.noteRepeat(d)
	return f(d)
}

func (s *Shadow) noteRepeat(d *differ) {
	if d.repeats.worst.Type != nil && s.repeat == nil {
		s.repeat = new(d.repeats.worst)
	}
}

// Repeat is the first that was seen.
func (s *Shadow) Repeat() Repeat {
	if s.repeat == nil {
		return Repeat{}
	}
	return *s.repeat
}

// Diff appends the difference from the shadow to *v, and leaves the shadow at its state.
// Without a change, or on an error, it appends nothing. A nil focus is the whole value.
func (s *Shadow) Diff(out *buffer.Buffer, v unsafe.Pointer, focus *Focus) (changed bool, err error) {
	s.Abandon()
	start := len(out.B)
	out.Grow(s.lastSize) // spares a large one the copies of growing
	s.pending = newDiffer(out, s.graph)
	changed, err = s.diff(s.pending, v, focus)
	s.noteRepeat(s.pending)
	if err != nil || !changed {
		out.B, s.lastSize = out.B[:start], 0
		s.Abandon()
		return false, err
	}
	s.lastSize = len(out.B) - start
	out.Shrink()
	return true, nil
}

func (s *Shadow) diff(d *differ, v unsafe.Pointer, focus *Focus) (changed bool, err error) {
	if s.graph != nil {
		return d.diffGraph(focus)
	}
	var all *scope
	if focus != nil && focus.delta != nil {
		all = d.edited(place{s.plan, v, s.copy}, focus.delta)
	} else if focus != nil {
		if focus.Graph {
			return false, errors.New("the option Touched needs an object that was registered with Graph")
		}
		for i, part := range focus.Parts {
			one, err := (&resolver{Part: part, differ: d}).scope(place{s.plan, v, s.copy})
			if err != nil {
				return false, err
			}
			if i == 0 {
				all = one
			} else {
				all = all.merge(one)
			}
		}
		if len(focus.Parts) == 0 {
			return false, nil
		}
	}
	changed, err = d.diff(s.plan, v, s.copy, all)
	return changed, s.plan.blame(err)
}

// Advance moves the shadow on by the last Diff. The value must not have changed since.
func (s *Shadow) Advance() {
	if s.pending != nil {
		if s.pending.runFrom(0); s.graph != nil {
			s.graph.commit()
		}
		s.Abandon()
	}
}

// Abandon lets go of what the last Diff has prepared for Advance.
func (s *Shadow) Abandon() {
	if s.pending != nil {
		if s.pending.release(); s.graph != nil {
			s.graph.rollBack()
		}
		s.pending = nil
	}
}

// Encode appends a snapshot. For a tree it differs from Plan.Encode's at most in the order of keys.
func (s *Shadow) Encode(out *buffer.Buffer) error {
	out.Grow(s.Size() + tailRoom)
	e := newEncoder(out)
	defer e.release()
	if s.graph != nil {
		return e.graph(s.graph)
	}
	return e.value(s.plan.shadow, s.copy)
}

// Size is a little more than the size of a snapshot.
func (s *Shadow) Size() int {
	if s.graph != nil {
		return s.graph.encodedSize()
	}
	return s.plan.shadow.encodedSize(s.copy)
}
