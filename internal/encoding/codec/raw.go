package codec

import (
	"unsafe"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A source is the element type of incoming raw bytes.
type source struct {
	size  int
	shape *shape // nil if the elements are the destination's own, and need no conversion
}

func (p *Plan) source(desc string) (source, error) {
	if l := p.raw; l != nil && l.desc == desc && !l.converts {
		return source{size: l.size}, nil
	}
	s, err := parseShape([]byte(desc))
	if err != nil {
		return source{}, err
	}
	return source{s.size, s}, nil
}

func wholeElements(bytes, size int) (int, error) {
	if size == 1 {
		return bytes, nil
	}
	if bytes%size != 0 {
		return 0, corrupt("%d bytes are no whole number of elements of %d", bytes, size)
	}
	return bytes / size, nil
}

// rawParts reads the rest of the raw value that t starts.
func (d *decoder) rawParts(t token) (desc string, data []byte, err error) {
	desc, data, ok := splitRaw(t.kind, d.take(t.n))
	if !ok {
		return "", nil, corrupt("a raw value without an element type")
	}
	return desc, data, nil
}

// raw decodes a raw value into an array or slice.
func (d *decoder) raw(p *Plan, v unsafe.Pointer, t token) error {
	desc, data, err := d.rawParts(t)
	if err != nil {
		return err
	}
	return d.rawInto(p, v, desc, data)
}

func (d *decoder) rawInto(p *Plan, v unsafe.Pointer, desc string, data []byte) error {
	src, err := p.source(desc)
	if err != nil {
		return err
	}
	n, err := wholeElements(len(data), src.size)
	if err != nil {
		return err
	}
	var items unsafe.Pointer
	if d.spares != nil && len(data) >= leastSpare && p.kind == kindSlice && src.shape == nil && p.raw.dense { // so each byte is written
		items = d.spares.take(len(data))
		d.setSlice(v, slice{items, n, n})
	} else {
		items, err = d.resize(p, v, n, 0)
	}
	if err == nil && n > 0 {
		err = d.fill(p, items, 0, src, data)
	}
	d.written = n
	return err
}

// fill writes the elements in data, of which there are some, to items from index first on.
func (d *decoder) fill(p *Plan, items unsafe.Pointer, first int, src source, data []byte) error {
	dst := p.index(items, first)
	switch {
	case src.shape != nil:
		return d.convertElements(p, dst, first, src.shape, data)
	case p.raw.dense && !p.raw.bools:
		d.setBytes(bytesAt(dst, len(data)), data)
	default:
		d.later(func() { p.raw.unpack(dst, data) })
	}
	return nil
}

func (d *decoder) convertElements(p *Plan, dst unsafe.Pointer, first int, s *shape, data []byte) error {
	n := len(data) / s.size
	if err := d.charge(n, s.expanded); err != nil {
		return err
	}
	items := dst
	if !d.private {
		items = p.makeItems(n, n).data           // no more than the destination takes
		if p.kind == kindArray && p.elem.plain { // for its defaults, and for what is not sent
			p.copyItems(items, dst, n)
			for i := 0; i < n && !d.KeepDefaults; i++ {
				p.elem.clearPlain(p.index(items, i))
			}
		}
		d.later(func() { p.copyItems(dst, items, n) })
	}
	rest := d.b
	var element []byte
	for i := range n {
		element = s.expand(element[:0], data[i*s.size:])
		d.b = element
		if err := d.fresh(p.elem, p.index(items, i)); err != nil {
			return atIndex(err, first+i)
		}
	}
	d.b = rest
	return nil
}

// patchSmall applies what diffSmall writes. It reports false, having read nothing, for anything else.
func (d *decoder) patchSmall(p *Plan, v unsafe.Pointer) bool {
	r, from, size := d.reader, 0, p.size
	switch {
	case r.skipPrefix(p.head):
	case r.skipPrefix(p.rangeHead) && r.b[0] <= msgpcode.PosFixedNumHigh && r.b[1] == msgpcode.Bin8:
		from, size, r.b = int(r.b[0]), int(r.b[2]), r.b[3:]
		if size == 0 || from+size > p.size || from%p.raw.size != 0 || size%p.raw.size != 0 {
			return false
		}
	default:
		return false
	}
	d.setBytes(bytesAt(v, p.size)[from:], r.take(uint64(size)))
	if d.reader = r; d.tracking {
		d.noteRange(Range{from / p.raw.size, (from + size) / p.raw.size}, p.length)
	}
	return true
}

// patchRanges applies an opRanges or opMergeRanges to an array or slice.
func (d *decoder) patchRanges(p *Plan, v unsafe.Pointer, op, pairs int) error {
	src, err := p.source(view(d.skip()))
	if err != nil {
		return err
	}
	return d.ranges(p, v, op, pairs, src, src.size)
}

// clearPlain zeroes what is sent of a plain value.
func (p *Plan) clearPlain(v unsafe.Pointer) {
	if p.kind.scalar() {
		store(v, p.size, 0)
	}
	for i := range p.fields {
		p.fields[i].plan.clearPlain(p.fields[i].in(v))
	}
	for i := range p.length {
		p.elem.clearPlain(p.index(v, i))
	}
}

// ranges reads that from its length on. Its offsets must be multiples of unit.
func (d *decoder) ranges(p *Plan, v unsafe.Pointer, op, pairs int, src source, unit int) error {
	baseSize, size, err := d.lengths(p, op)
	if err != nil {
		return err
	}
	if _, err := wholeElements(size, unit); err != nil {
		return err
	}
	n, have := size/src.size, p.items(v).len
	base := have
	if baseSize >= 0 {
		if _, err := wholeElements(baseSize, unit); err != nil {
			return err
		}
		base = baseSize / src.size
	}
	if err := d.checkRanges(pairs, unit, min(n, base)*src.size, size); err != nil {
		return err
	}
	items, err := d.splice(p, v, base, n)
	if err != nil {
		return err
	}
	var written []Range
	for range pairs {
		offset, data := d.nextRange()
		first := offset / src.size
		if d.tracking {
			written = append(written, Range{offset / unit, (offset + len(data)) / unit})
		}
		switch end := first + len(data)/src.size; {
		case base == have:
		case first >= base:
			first += have - base
		case end > base:
			return corrupt("a range at %d holds both old and added elements", offset)
		case end > have:
			return atIndex(errGone(), max(first, have))
		}
		if err := d.fill(p, items, first, src, data); err != nil {
			return err
		}
	}
	if base != have || p.raw == nil { // the indexes are the sender's, or those of no plain slice
		d.note(Modified)
	} else {
		d.noteRanges(written, size/unit)
	}
	return nil
}
