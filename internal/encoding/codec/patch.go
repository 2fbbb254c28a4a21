package codec

import (
	"reflect"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// patch applies the next difference to *v.
func (d *decoder) patch(p *Plan, v unsafe.Pointer) error {
	op, pairs, err := d.operation()
	if err != nil {
		return err
	}
	if op == opReplace {
		return d.value(p, v)
	}
	return d.edit(p, v, op, pairs)
}

// edit applies the rest of a difference that builds on the value at v.
func (d *decoder) edit(p *Plan, v unsafe.Pointer, op, pairs int) error {
	list := p.kind == kindArray || p.kind == kindSlice
	ranges := op == opRanges || op == opMergeRanges
	switch {
	case op == opUpdate:
		return d.value(p, v)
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
	case ranges && list:
		return d.patchRanges(p, v, op, pairs)
	case ranges && p.kind == kindRecords:
		return d.patchRecords((*Records)(v), op, pairs)
	case p.kind == kindPointer:
		return d.edit(p.elem, *(*unsafe.Pointer)(v), op, pairs)
	case p.kind == kindAny:
		return d.patchDynamic(v, op, pairs)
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
		if d.skipNil() {
			d.zero(f.plan, f.in(v))
		} else if err := d.patch(f.plan, f.in(v)); err != nil {
			return atField(err, f)
		}
		next = i + 1
	}
	return nil
}

func (d *decoder) patchEntries(p *Plan, v unsafe.Pointer, pairs int) error {
	if err := d.spend(pairs, p.key.size); err != nil {
		return err
	}
	m := p.at(v)
	var sets [][2]reflect.Value
	seen := map[any]bool{}
	for range pairs {
		key, keyPtr := p.key.alloc()
		encoded, err := d.key(p.key, key, keyPtr)
		if err != nil {
			return err
		}
		if d.skipNil() {
			d.later(func() { m.SetMapIndex(key, reflect.Value{}) })
			continue
		}
		k := key.Interface()
		if seen[k] {
			return atKey(misfit("two keys are the same as %v", p.key.typ), encoded)
		}
		seen[k] = true
		elem, err := d.patchEntry(p.elem, m, key)
		if err != nil {
			return atKey(err, encoded)
		}
		sets = append(sets, [2]reflect.Value{key, elem})
	}
	// Deletions go first: 0.0 and -0.0 are two keys on the wire, and one in Go.
	d.later(func() {
		if m.IsNil() && len(sets) > 0 {
			m.Set(reflect.MakeMap(p.typ))
		}
		for _, s := range sets {
			m.SetMapIndex(s[0], s[1])
		}
	})
	return nil
}

// patchEntry returns the new value for a key, which is complete once the journal has run so far.
func (d *decoder) patchEntry(p *Plan, m, key reflect.Value) (reflect.Value, error) {
	op, pairs, err := d.operation()
	if err != nil {
		return reflect.Value{}, err
	}
	if op == opReplace {
		if err := d.spend(1, p.size); err != nil {
			return reflect.Value{}, err
		}
		elem, v := p.alloc()
		return elem, d.fresh(p, v)
	}
	old := m.MapIndex(key)
	switch {
	case old.IsValid():
	case op == opCreate:
		old, err = reflect.Zero(p.typ), d.spend(1, p.size)
	case d.merging:
		err = errGone()
	default:
		err = diverged("the key is missing")
	}
	if err != nil {
		return old, err
	}
	elem, v := p.alloc()
	elem.Set(old)
	return elem, d.edit(p, v, op, pairs)
}

func (d *decoder) patchItems(p *Plan, v unsafe.Pointer, op, pairs int) error {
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
		switch {
		case err != nil:
			return err
		case i < next || i >= n:
			return corrupt("index %d is out of order or range", i)
		case i < keep && i >= have:
			err = errGone()
		case i < keep:
			err = d.patch(p.elem, p.index(items, i))
		default:
			err = d.addItem(p.elem, p.index(tail.data, i-keep))
			added++
		}
		if err != nil {
			return atIndex(err, i)
		}
		next = i + 1
	}
	if added < tail.len {
		return diverged("the slice is shorter than the difference expects")
	}
	return nil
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
	s, err := p.NewShadow(v)
	if err != nil {
		return misfit("%w", err)
	}
	if err := s.root.edit(&d.reader, op, pairs); err != nil {
		return err
	}
	out := buffer.Get(0)
	defer out.Release()
	s.root.encode(writer{out})
	return d.valueFrom(out.B, p, v, false) // copies what it keeps
}
