package codec

import (
	"time"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// copy makes the zero memory at dst a shadow of *v. It refuses what can't be encoded.
func (d *differ) copy(p *Plan, v, dst unsafe.Pointer) error {
	switch {
	case p.kind.scalar():
		store(dst, p.size, load(v, p.size))
	case p.kind == kindString:
		*(*string)(dst) = *(*string)(v)
		d.bulk += len(*(*string)(v))
		return checkLength(uint64(len(*(*string)(v))))
	case p.kind == kindTime:
		*(*time.Time)(dst) = *(*time.Time)(v)
	case p.isNil(v):
	case p.raw != nil:
		return d.copyPacked(p, p.items(v), dst)
	case p.kind == kindReference:
		*(*unsafe.Pointer)(dst) = pointerAt(v)
		d.graph.refer(p.elem, pointerAt(v))
	case p.kind == kindInterface:
		return d.copyInterface(p, v, (*box)(dst))
	case p.kind == kindRecords:
		r := *(*Records)(v)
		r.data = buffer.Clone(r.data)
		*(*Records)(dst) = r
	case p.kind == kindCoder, p.kind == kindOpaque:
		start := len(d.B)
		err := d.value(p, v)
		if p.kind == kindOpaque {
			*(*Opaque)(dst) = *(*Opaque)(v)
		} else {
			*(*string)(dst) = buffer.String(d.B[start:])
		}
		d.bulk, d.B = d.bulk+len(d.B)-start, d.B[:start]
		return err
	default:
		if err := d.enter(p, v); err != nil {
			return err
		}
		if err := d.copyComposite(p, v, dst); err != nil {
			return err
		}
		d.leave(p)
	}
	return nil
}

func (d *differ) copyPacked(p *Plan, s slice, dst unsafe.Pointer) error {
	if err := p.raw.checkLength(s.len); err != nil {
		return err
	}
	if p.kind == kindSlice {
		*(*[]byte)(dst) = make([]byte, s.len*p.raw.size)
	}
	d.bulk += len(p.raw.pack(p.packed(dst)[:0], s.data, s.len))
	return nil
}

func (d *differ) copyInterface(p *Plan, v unsafe.Pointer, b *box) (err error) {
	if b.of, err = p.concreteAt(v); b.of == nil {
		return err
	}
	if !b.of.fitsBox() {
		b.data = b.of.plan.shadow.new()
	}
	depth := d.depth
	if b.of.tag != "" {
		err = d.descend(p)
	}
	if err == nil {
		err = d.copy(b.of.plan, b.of.in(v), b.value())
	}
	d.depth = depth
	return err
}

func (d *differ) copyComposite(p *Plan, v, dst unsafe.Pointer) error {
	d.bulk += p.size
	switch p.kind {
	case kindStruct:
		for i := range p.fields {
			f, copied := &p.fields[i], &p.shadow.fields[i]
			if f.omitted(v) {
				continue
			}
			if f.omitEmpty {
				*copied.sent(dst) = true
			}
			if err := d.copy(f.plan, f.in(v), copied.in(dst)); err != nil {
				return atField(err, f)
			}
		}
		return nil
	case kindPointer:
		target, bulk := p.elem.shadow.new(), d.bulk
		*(*unsafe.Pointer)(dst) = target
		err := d.copy(p.elem, pointerAt(v), target)
		d.repeats.note(p, pointerAt(v), d.bulk-bulk)
		return err
	case kindMap, kindGroup:
		return d.copyEntries(p, v, (**table)(dst))
	default:
		now := p.items(v)
		if err := checkLength(uint64(now.len)); err != nil {
			return err
		}
		if p.kind == kindSlice {
			*(*slice)(dst) = p.shadow.makeItems(now.len, now.len)
		}
		items := p.shadow.items(dst).data
		for i := range now.len {
			if err := d.copy(p.elem, p.index(now.data, i), p.shadow.index(items, i)); err != nil {
				return atIndex(err, i)
			}
		}
		return nil
	}
}

func (d *differ) copyEntries(p *Plan, v unsafe.Pointer, dst **table) error {
	c := d.openCursor(p, v)
	defer c.close()
	t := &table{entries: make([]tableEntry, 0, c.length), items: p.shadow.makeItems(0, c.length)}
	for *dst = t; c.next(); {
		key, err := d.keyAt(c)
		if err != nil {
			return err
		}
		if !p.key.simpleKey() && t.find(key) >= 0 {
			return p.errSameKey(key)
		}
		if err := d.copy(p.elem, c.elem, t.add(p.shadow, p.keepKey(key))); err != nil {
			return p.atKey(err, key)
		}
	}
	return nil
}

// eachReference calls f with each pointer in the shadow, which is at old, of a value of p's type.
func (p *Plan) eachReference(old unsafe.Pointer, f func(pointee *Plan, address unsafe.Pointer)) {
	var items slice
	switch s := p.shadow; {
	case !p.refers || s.isNil(old):
	case p.kind == kindReference:
		f(p.elem, pointerAt(old))
	case p.kind == kindInterface:
		if b := (*box)(old); b.of != nil {
			b.of.plan.eachReference(b.value(), f)
		}
	case p.kind == kindStruct:
		for i := range p.fields {
			p.fields[i].plan.eachReference(s.fields[i].in(old), f)
		}
	case s.kind == kindTable:
		items = (*(**table)(old)).items
	case p.isList():
		items = s.items(old)
	}
	for i := range items.len {
		p.elem.eachReference(p.shadow.index(items.data, i), f)
	}
}
