package codec

import (
	"encoding/binary"
	"reflect"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// value decodes the next value into v.
func (d *decoder) value(p *Plan, v unsafe.Pointer) error {
	if p.head != "" && d.skipPrefix(p.head[len(replacePrefix):]) {
		d.setBytes(bytesAt(v, p.size), d.take(uint64(p.size)))
		return nil
	}
	if d.skipNil() {
		d.zero(p, v)
		return nil
	}
	switch p.kind {
	case kindCoder:
		return d.coded(p, v)
	case kindPointer:
		return d.pointer(p, v)
	case kindInterface:
		return d.iface(p, v)
	case kindRecords, kindOpaque:
		return d.untyped(p, v)
	default:
	}
	t := d.next()
	switch {
	case t.kind == wireString && p.kind == kindString:
		if b := d.take(t.n); !buffer.Equal(bytesOf(*(*string)(v)), b) {
			d.setString(v, buffer.String(b))
		}
		return nil
	case t.kind == wireString && p.kind == kindTime:
		return d.unmarshal(textCoder, timePlan, d.take(t.n), v)
	case t.kind == wireString && p.text && p.kind != kindStruct:
		return d.unmarshal(textCoder, p, d.take(t.n), v)
	case p.kind.scalar():
		bits, err := convert(t, p)
		if err == nil {
			d.do(write{op: writeBits, dst: v, bits: bits, n: p.size})
		}
		return err
	case t.kind == wireMap && p.watcher != nil:
		return d.grid(p, v, int(t.n), true)
	case t.kind == wireMap && p.kind == kindStruct:
		return d.structure(p, v, int(t.n))
	case t.kind == wireMap && p.kind == kindGroup:
		return d.group(p.groupAt(v), int(t.n))
	case t.kind == wireMap && p.kind == kindMap:
		return d.mapping(p, v, int(t.n))
	case t.kind == wireExt && p.kind == kindTime && d.b[0] == extTime:
		sec, nsec, err := parseTime(d.take(t.n)[1:])
		if err == nil {
			d.do(write{op: writeTime, dst: v, bits: uint64(sec), n: int(nsec)})
		}
		return err
	case p.kind != kindArray && p.kind != kindSlice:
	case t.kind == wireArray:
		return d.list(p, v, int(t.n))
	case t.kind == wireBinary || t.kind == wireExt && d.b[0] == extRaw:
		return d.raw(p, v, t)
	}
	if t.kind == wireExt && d.b[0] == extReference {
		return misfit("got a reference in a Graph, which needs a pointer, and want %v", p.typ)
	}
	return mismatch(t, p)
}

var timePlan = &Plan{kind: kindTime, typ: timeType, size: int(timeType.Size())}

// zero clears what is encoded of *v.
func (d *decoder) zero(p *Plan, v unsafe.Pointer) {
	switch {
	case d.private:
	case p.kind.scalar():
		d.do(write{op: writeBits, dst: v, n: p.size})
	case p.kind == kindString:
		d.do(write{op: writeString, dst: v})
	case p.kind == kindSlice:
		d.setSlice(v, slice{})
	case p.kind == kindMap || p.kind == kindPointer:
		d.do(write{op: writePointer, dst: v})
	case p.kind == kindGroup:
		_ = d.group(p.groupAt(v), 0) // reads nothing, so it can't fail
	case p.watcher != nil:
		_ = d.grid(p, v, 0, true) // one that refuses even to be empty stays as it is
	case p.kind == kindStruct:
		for i := range p.fields {
			d.zero(p.fields[i].plan, p.fields[i].in(v))
		}
	case p.kind == kindArray && p.raw != nil && p.raw.dense:
		if !p.isZero(v) {
			d.later(func() { p.clearItems(v, p.length) })
		}
	case p.kind == kindArray:
		for i := range p.length {
			d.zero(p.elem, p.index(v, i))
		}
	case !p.at(v).IsZero():
		d.later(func() { p.at(v).SetZero() })
	}
}

func parseTime(b []byte) (sec, nsec int64, err error) {
	switch len(b) {
	case 4:
		sec = int64(binary.BigEndian.Uint32(b))
	case 8:
		n := binary.BigEndian.Uint64(b)
		sec, nsec = int64(n&(1<<34-1)), int64(n>>34)
	case 12:
		sec, nsec = int64(binary.BigEndian.Uint64(b[4:])), int64(binary.BigEndian.Uint32(b))
	default:
		return 0, 0, corrupt("a timestamp of %d bytes", len(b))
	}
	if nsec >= 1e9 {
		return 0, 0, corrupt("a timestamp with %d nanoseconds", nsec)
	}
	return sec, nsec, nil
}

func (d *decoder) pointer(p *Plan, v unsafe.Pointer) error {
	old := pointerAt(v)
	if d.graph != nil {
		if number, ok := d.reference(); ok {
			return d.refer(p, v, number)
		}
	}
	if d.keeps(p, old) {
		return d.value(p.elem, old)
	}
	if err := d.spend(1, p.elem.size); err != nil {
		return err
	}
	target := p.elem.new()
	d.setPointer(v, target)
	if old == nil || !d.KeepDefaults || p.elem.watcher != nil {
		return d.fresh(p.elem, target)
	}
	p.elem.assign(target, old) // for its defaults, and as others may point to the old one
	reuse := d.reuse
	d.reuse = false
	defer func() { d.reuse = reuse }()
	return d.value(p.elem, target)
}

// keeps reports whether a pointer that is decoded stays as it is. A new Watcher would lack its second
// copy, but two pointers that the application has set to one can't both keep it.
func (d *decoder) keeps(p *Plan, old unsafe.Pointer) bool {
	if old == nil || p.elem.watcher == nil || d.watched[old] {
		return false
	}
	if !d.reuse {
		if d.watched == nil {
			d.watched = map[unsafe.Pointer]bool{}
		}
		d.watched[old] = true
	}
	return true
}

// field reads a field's name. It returns -1, having passed the value too, if p has no such field.
func (d *decoder) field(p *Plan, next int, seen *fieldSet) (int, error) {
	t := d.next()
	if t.kind != wireString {
		return 0, misfit("got a map with %v as a key, want %v", t.kind, p.typ)
	}
	name := d.take(t.n)
	i := p.lookup(name, next)
	switch {
	case i < 0:
		d.skip()
		return i, d.unknownField(p, name)
	case seen.has(i):
		return 0, atField(corrupt("the field comes twice"), &p.fields[i])
	default:
		seen.add(i)
	}
	return i, nil
}

func (d *decoder) structure(p *Plan, v unsafe.Pointer, n int) error {
	var seen fieldSet
	next := 0
	for range n {
		i, err := d.field(p, next, &seen)
		if err != nil {
			return err
		}
		if i < 0 {
			continue
		}
		f := &p.fields[i]
		if err := d.value(f.plan, f.in(v)); err != nil {
			return atField(err, f)
		}
		next = i + 1
	}
	for i := range p.fields {
		if f := &p.fields[i]; !seen.has(i) {
			keep, err := d.absentField(p, f)
			if err != nil {
				return err
			}
			if !keep {
				d.zero(f.plan, f.in(v))
			}
		}
	}
	return nil
}

func (d *decoder) list(p *Plan, v unsafe.Pointer, n int) error {
	if p.kind == kindArray {
		if n != p.length {
			return misfit("got %d elements, want %v", n, p.typ)
		}
		for i := range n {
			if err := d.value(p.elem, p.index(v, i)); err != nil {
				return atIndex(err, i)
			}
		}
		return nil
	}
	if err := d.spend(n, p.elem.size); err != nil {
		return err
	}
	s := p.makeItems(n, n)
	for i := range n {
		if err := d.fresh(p.elem, p.index(s.data, i)); err != nil {
			return atIndex(err, i)
		}
	}
	d.setSlice(v, s)
	d.written = n
	return nil
}

// key decodes a map key into the zero value key, which is at v, and returns its encoding.
func (d *decoder) key(p *Plan, key reflect.Value, v unsafe.Pointer) ([]byte, error) {
	start, was := d.b, d.inKey
	d.inKey = true
	err := d.fresh(p, v)
	d.inKey = was
	if err != nil {
		return nil, at(err, "[key]")
	}
	encoded := start[:len(start)-len(d.b)]
	if !p.simpleKey() && (!key.Comparable() || !key.Equal(key)) {
		return nil, atKey(misfit("not usable as a key"), encoded)
	}
	return encoded, nil
}

func (d *decoder) mapping(p *Plan, v unsafe.Pointer, n int) error {
	if err := d.spend(n, p.key.size+p.elem.size); err != nil {
		return err
	}
	m := reflect.MakeMapWithSize(p.typ, n)
	d.setPointer(v, m.UnsafePointer())
	if n == 0 {
		return nil
	}
	key, keyPtr := p.key.alloc()
	elem, elemPtr := p.elem.alloc()
	for i := range n {
		encoded, err := d.key(p.key, key, keyPtr)
		if err != nil {
			return err
		}
		if err := d.fresh(p.elem, elemPtr); err != nil {
			return atKey(err, encoded)
		}
		if m.SetMapIndex(key, elem); m.Len() <= i {
			return atKey(misfit("two keys are the same as %v", p.key.typ), encoded)
		}
		key.SetZero()
		elem.SetZero()
	}
	return nil
}
