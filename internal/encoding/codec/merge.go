package codec

import (
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// Merge applies what Propose made to *v, which need not equal the shadow, or leaves it as it is.
// It keeps no part of proposal.
func (p *Plan) Merge(proposal []byte, v unsafe.Pointer) error {
	r := Replica{plan: p, value: v, filled: true}
	return r.patch(proposal, true)
}

// operation reads the start of a difference, or of a proposal if that is what d applies.
func (d *decoder) operation() (op, pairs int, err error) { return d.operationOf(d.merging) }

func errGone() error { return misfit("it was changed, but the master no longer has it") }

// lengths reads how long the sender's slice was, and how long it is, both in the format's unit.
// Only a proposal says the first. Otherwise, and for an array, it is -1: as long as the receiver's.
func (d *decoder) lengths(p *Plan, op int) (base, n int, err error) {
	base = -1
	if op == opMergeItems || op == opMergeRanges {
		if base, err = d.length(); err != nil {
			return 0, 0, err
		}
	}
	if p.kind == kindArray {
		base = -1
	}
	n, err = d.length()
	return base, n, err
}

// splice does to the array or slice at v what took the sender's from base elements to n, and
// returns where the elements will be. The caller fills those that are added at the end.
func (d *decoder) splice(p *Plan, v unsafe.Pointer, base, n int) (unsafe.Pointer, error) {
	old := p.items(v)
	switch {
	case n > base:
		return d.resize(p, v, old.len+n-base, old.len)
	case n == base || n >= old.len:
		return old.data, nil
	case base >= old.len:
		return d.resize(p, v, n, n)
	}
	moved := old.len - base // appended by the master
	items, err := d.resize(p, v, n+moved, n)
	if err != nil {
		return nil, err
	}
	tail := p.makeItems(moved, moved)
	p.copyItems(tail.data, p.index(old.data, base), moved)
	d.later(func() { p.copyItems(p.index(items, n), tail.data, moved) })
	return items, nil
}

// create applies the rest of an opCreate.
func (d *decoder) create(p *Plan, v unsafe.Pointer) error {
	if !p.encodesNil(v) {
		d.skip()
		return d.patch(p, v)
	}
	made, ptr := p.alloc()
	if err := d.fresh(p, ptr); err != nil {
		return err
	}
	d.note(Modified)
	mark := len(d.writes)
	if err := d.patch(p, ptr); err != nil {
		return err
	}
	d.runFrom(mark)
	if p.kind == kindSlice {
		d.setSlice(v, *(*slice)(ptr)) // where lengthAfter finds it
	} else {
		d.later(func() { p.at(v).Set(made) })
	}
	return nil
}

// empty applies the rest of an opEmpty.
func (d *decoder) empty(p *Plan, v unsafe.Pointer) error {
	if remaining(p, v) < 0 {
		d.skip()
		d.zero(p, v)
		d.note(Modified)
		return nil
	}
	err := d.patch(p, v)
	d.later(func() {
		if remaining(p, v) == 0 {
			p.at(v).SetZero()
		}
	})
	return err
}

// remaining is the length of the slice or map that *v holds, or -1 for nil and all else.
func remaining(p *Plan, v unsafe.Pointer) int {
	switch p, v = p.content(v); {
	case p.encodesNil(v):
		return -1
	case p.kind == kindRecords:
		return (*Records)(v).Len()
	case p.kind == kindSlice || p.kind == kindMap:
		return p.at(v).Len()
	default:
		return -1
	}
}

// mergeCoded is patchCoded for a proposal, which it applies to the encoding as an `any` holds it.
func (d *decoder) mergeCoded(p *Plan, v unsafe.Pointer, op, pairs int) error {
	out := buffer.Get(0)
	defer out.Release()
	if err := p.Encode(out, v); err != nil {
		return misfit("%w", err)
	}
	var x any
	if err := d.valueFrom(out.B, anyPlan, unsafe.Pointer(&x), true); err != nil {
		return err
	}
	if _, unknown := x.(Opaque); unknown {
		return misfit("%v can only be replaced whole", p.typ)
	}
	mark := len(d.writes)
	if err := d.edit(anyPlan, unsafe.Pointer(&x), op, pairs); err != nil {
		return err
	}
	d.runFrom(mark)
	out.B = out.B[:0]
	if err := anyPlan.Encode(out, unsafe.Pointer(&x)); err != nil {
		return misfit("%w", err)
	}
	return d.valueFrom(out.B, p, v, false)
}
