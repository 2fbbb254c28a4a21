package codec

import (
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// A Shadow is the master's private copy of the last committed state.
// It is not safe for concurrent use, not even for Diff alone.
type Shadow struct {
	plan *Plan
	root node
}

// NewShadow copies the state of *v.
func (p *Plan) NewShadow(v unsafe.Pointer) (*Shadow, error) {
	out := buffer.Get(0)
	defer out.Release()
	if err := p.Encode(out, v); err != nil {
		return nil, err
	}
	s := &Shadow{plan: p}
	s.root.set(&reader{out.B})
	return s, nil
}

// Diff appends the difference from the shadow to *v, and leaves the shadow as it is.
// Without a change, or on an error, it appends nothing.
func (s *Shadow) Diff(out *buffer.Buffer, v unsafe.Pointer) (changed bool, err error) {
	return s.diff(out, v, false)
}

func (s *Shadow) diff(out *buffer.Buffer, v unsafe.Pointer, proposing bool) (changed bool, err error) {
	start := len(out.B)
	e := newEncoder(out)
	e.proposing = proposing
	changed, err = e.diff(s.plan, v, &s.root)
	e.release()
	if err != nil || !changed {
		out.B = out.B[:start]
		return false, s.plan.blame(err)
	}
	return true, nil
}

// Apply moves the shadow on by a difference that was made from an equal state.
// Any other difference may fail when it is partly applied.
func (s *Shadow) Apply(delta []byte) error {
	if err := scanAll(delta, maxDepth+1); err != nil {
		return err
	}
	return s.root.apply(&reader{delta})
}

// Encode appends a snapshot. It differs from Plan.Encode's at most in the order of keys.
func (s *Shadow) Encode(out *buffer.Buffer) error {
	out.Grow(s.Size())
	s.root.encode(writer{out})
	return nil
}

// Clone returns an equal shadow that shares nothing with s.
func (s *Shadow) Clone() *Shadow { return &Shadow{s.plan, s.root.clone()} }

// Size is a little more than the size of a snapshot.
func (s *Shadow) Size() int { return s.root.size() + maxHead }

// apply applies the next difference of r.
func (n *node) apply(r *reader) error {
	op, pairs, err := r.operation()
	if err != nil {
		return err
	}
	if op == opReplace {
		n.set(r)
		return nil
	}
	return n.edit(r, op, pairs)
}

func (n *node) edit(r *reader, op, pairs int) error {
	switch {
	case op == opEntries && n.is(wireMap):
		return n.editEntries(r, pairs)
	case op == opItems && n.is(wireArray):
		return n.editItems(r, pairs)
	case op == opRanges && n.is(wireBinary) && string(r.skip()) == n.desc:
		return n.editRanges(r, pairs)
	default:
		return diverged("the difference is for another kind of value")
	}
}

func (n *node) editEntries(r *reader, pairs int) error {
	next := 0
	for range pairs {
		key := r.skip()
		i := n.find(view(key), next)
		if r.skipNil() {
			if i >= 0 {
				n.remove(i)
			}
			continue
		}
		if i < 0 {
			i = n.insert(buffer.String(key))
		}
		if err := n.entries[i].apply(r); err != nil {
			return atKey(err, key)
		}
		next = i + 1
	}
	return nil
}

func (n *node) editItems(r *reader, pairs int) error {
	length, err := r.length()
	if err != nil {
		return err
	}
	if length < len(n.items) {
		buffer.Clear(n.items[length:])
		n.items = n.items[:length]
	}
	for range pairs {
		i, err := r.length()
		if err != nil {
			return err
		}
		if i > len(n.items) || i >= length {
			return corrupt("index %d is out of order or range", i)
		}
		if i == len(n.items) {
			n.items = append(buffer.Reserve(n.items, 1), nilNode())
		}
		if err := n.items[i].apply(r); err != nil {
			return atIndex(err, i)
		}
	}
	if len(n.items) < length {
		return diverged("the slice is shorter than the difference expects")
	}
	return nil
}

func (n *node) editRanges(r *reader, pairs int) error {
	size, err := r.length()
	if err != nil {
		return err
	}
	if err := r.checkRanges(pairs, 1, len(n.data), size); err != nil {
		return err
	}
	if size > len(n.data) {
		n.data = buffer.Reserve(n.data, size-len(n.data))[:size] // the ranges fill it
	} else if size < len(n.data) {
		n.hold(n.data[:size])
	}
	for range pairs {
		offset, data := r.nextRange()
		buffer.Move(n.data[offset:], data)
	}
	return nil
}
