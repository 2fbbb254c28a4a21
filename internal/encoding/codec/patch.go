package codec

import (
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// patch applies the next difference to *v.
func (d *decoder) patch(p *Plan, v unsafe.Pointer) error {
	if p.head != "" && d.patchSmall(p, v) {
		return nil
	}
	op, pairs, err := d.operation()
	if err != nil {
		return err
	}
	if op == opReplace {
		return d.replace(p, v)
	}
	return d.edit(p, v, op, pairs)
}

func (d *decoder) replace(p *Plan, v unsafe.Pointer) error {
	d.written = 0
	err := d.value(p, v)
	d.noteWhole(p)
	return err
}

// edit applies the rest of a difference that builds on the value at v.
func (d *decoder) edit(p *Plan, v unsafe.Pointer, op, pairs int) error {
	if op == opEntries && p.kind == kindPointer && p.elem.kind == kindStruct && pointerAt(v) != nil { // the commonest step
		p, v = p.elem, pointerAt(v)
	}
	list := p.isList()
	ranges := op == opRanges || op == opMergeRanges
	switch {
	case op == opUpdate:
		return d.replace(p, v)
	case d.merging && (p.kind == kindCoder || p.kind == kindOpaque):
		return d.mergeCoded(p, v, op, pairs)
	case op == opCreate:
		return d.create(p, v)
	case op == opEmpty:
		return d.empty(p, v)
	case op == opEntries && p.watcher != nil:
		return d.grid(p, v, pairs, false)
	case op == opEntries && p.kind == kindStruct:
		return d.patchFields(p, v, pairs)
	case op == opEntries && p.kind == kindGroup:
		return d.patchGroup(p.groupAt(v), pairs)
	case d.merging && p.kind == kindPointer && p.isNil(v):
		return errGone()
	case !d.merging && p.isNil(v):
		return diverged("it is nil, and the difference expects a value")
	case op == opEntries && p.kind == kindMap:
		return d.patchEntries(p, v, pairs)
	case (op == opItems || op == opMergeItems) && list:
		return d.patchItems(p, v, op, pairs)
	case op == opMoves && p.kind == kindSlice:
		return d.patchMoved(p, v, pairs)
	case ranges && list:
		return d.patchRanges(p, v, op, pairs)
	case ranges && p.kind == kindRecords:
		return d.patchRecords((*Records)(v), op, pairs)
	case p.kind == kindPointer:
		return d.edit(p.elem, pointerAt(v), op, pairs)
	case p.kind == kindInterface:
		return d.patchInterface(p, v, op, pairs)
	case p.kind == kindCoder || p.kind == kindOpaque:
		return d.patchCoded(p, v, op, pairs)
	case op == opEntries:
		return mismatch(token{kind: wireMap}, p)
	default:
		return mismatch(token{kind: wireArray}, p)
	}
}

func (d *decoder) patchFields(p *Plan, v unsafe.Pointer, pairs int) error {
	var seen fieldSet
	next := 0
	for range pairs {
		i, err := d.field(p, next, &seen)
		if err != nil {
			return err
		}
		if i < 0 {
			continue
		}
		f := &p.fields[i]
		if err := d.patchField(p, f, f.in(v)); err != nil {
			return atField(err, f)
		}
		next = i + 1
	}
	return nil
}

// patchField applies a difference, or nil, to a field of owner.
func (d *decoder) patchField(owner *Plan, f *field, v unsafe.Pointer) (err error) {
	mark, keep := d.enterField(f), false
	if absent := d.skipNil(); !absent && (!d.derived || !d.skipPrefix(replacePrefix+"\xc0")) {
		err = d.patch(f.plan, v)
	} else {
		if absent && d.derived && owner != nil {
			keep, err = d.absentField(owner, f)
		}
		if !keep && !f.plan.isZero(v) {
			d.zero(f.plan, v)
			d.written = f.plan.length
			d.noteWhole(f.plan)
		}
	}
	d.leave(mark)
	return err
}

func (d *decoder) patchItems(p *Plan, v unsafe.Pointer, op, pairs int) error {
	if d.tracking && (p.raw != nil || d.graph != nil && p.elem.kind >= kindPointer && p.elem.kind <= kindInterface) {
		return d.asWhole(func() error { return d.patchItems(p, v, op, pairs) })
	}
	base, n, err := d.lengths(p, op)
	if err != nil {
		return err
	}
	have := p.items(v).len
	if base < 0 {
		base = have
	}
	keep := min(n, base)
	if n-keep > pairs && p.kind == kindSlice {
		return diverged("the slice is shorter than the difference expects")
	}
	items, err := d.splice(p, v, base, n)
	if err != nil {
		return err
	}
	var tail slice // built apart, since spare capacity may hold anything
	if n > keep {
		tail = p.makeItems(n-keep, n-keep)
		d.later(func() { p.copyItems(p.index(items, have), tail.data, tail.len) })
	}
	next, added := 0, 0
	for range pairs {
		i, err := d.length()
		if err != nil {
			return err
		}
		mark := d.enterIndex(i)
		switch {
		case i < next || i >= n:
			return corrupt("index %d is out of order or range", i)
		case i < keep && i >= have:
			err = errGone()
		case i < keep:
			err = d.patch(p.elem, p.index(items, i))
		default:
			err = d.addItem(p.elem, p.index(tail.data, i-keep))
			d.note(Added)
			added++
		}
		d.leave(mark)
		if err != nil {
			return atIndex(err, i)
		}
		next = i + 1
	}
	if added < tail.len {
		return diverged("the slice is shorter than the difference expects")
	}
	for i := n; i < have && d.tracking; i++ {
		mark := d.enterIndex(i)
		d.note(Removed)
		d.leave(mark)
	}
	return nil
}

// patchMoved gives a slice a new array, to which its elements move with all that they hold.
func (d *decoder) patchMoved(p *Plan, v unsafe.Pointer, pairs int) error {
	if d.tracking {
		return d.asWhole(func() error { return d.patchMoved(p, v, pairs) })
	}
	old := p.items(v)
	n, err := d.length()
	if err != nil {
		return err
	}
	moves, added, err := d.moves(old.len, n, pairs)
	if err == nil {
		err = d.spend(added, p.elem.size)
	}
	if err != nil {
		return err
	}
	items := p.makeItems(n, n)
	for _, m := range moves {
		p.copyItems(p.index(items.data, m.to), p.index(old.data, m.from), m.count)
	}
	d.setSlice(v, items)
	return d.movedItems(moves, n, added, pairs, func(i int, isNew bool) error {
		if isNew {
			return d.addItem(p.elem, p.index(items.data, i))
		}
		return d.patch(p.elem, p.index(items.data, i))
	})
}

func (d *decoder) addItem(p *Plan, v unsafe.Pointer) error {
	op, _, err := d.operation()
	if err != nil {
		return err
	}
	if op != opReplace {
		return diverged("the slice is shorter than the difference expects")
	}
	return d.fresh(p, v)
}

// patchCoded serves a type with its own coder whose master has the same data in plain form.
// The difference is applied to the value's encoding.
func (d *decoder) patchCoded(p *Plan, v unsafe.Pointer, op, pairs int) error {
	out := buffer.Get(0)
	defer out.Release()
	if err := p.Encode(out, v); err != nil {
		return misfit("%w", err)
	}
	var doc node
	doc.set(&reader{out.B})
	if err := doc.edit(&d.reader, op, pairs); err != nil {
		return err
	}
	out.B = out.B[:0]
	doc.encode(writer{out})
	if err := validateAll(out.B, MaxDepth); err != nil {
		return err
	}
	d.note(Modified)
	return d.valueFrom(out.B, p, v, false) // copies what it keeps
}
