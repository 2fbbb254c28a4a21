package codec

import (
	"unsafe"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/collage/collage/internal/encoding/buffer"
)

// diffRaw compares a plain array or slice, or Records.
func (d *differ) diffRaw(p *Plan, v, old unsafe.Pointer, s *scope) (changed bool, err error) {
	var desc string
	var unit int
	var now []byte
	if p.kind == kindRecords {
		r := (*Records)(v)
		desc, unit, now = r.desc, r.size, r.data
	} else {
		items := p.items(v)
		if err := p.raw.checkLength(items.len); err != nil {
			return false, err
		}
		if s != nil {
			return d.diffRawRanges(p, items, old, s.ranges), nil
		}
		desc, unit, now = p.raw.desc, p.raw.size, d.pack(p.raw, items.data, items.len)
	}
	d.bulk += len(now)
	if d.proposing {
		return d.proposePacked(desc, unit, now, p.packed(old))
	}
	if !d.diffPacked(desc, unit, now, p.packed(old)) {
		d.dropPacked(p.raw)
		return false, nil
	}
	d.keepSpans(d.resizePacked(p, old, len(now)), now)
	return true, nil
}

// diffSmall compares an array that has a head. If little of it has changed, as when a matrix
// only moves, it sends that range.
func (d *differ) diffSmall(p *Plan, v, old unsafe.Pointer) (changed bool) {
	now, was, unit := bytesAt(v, p.size), bytesAt(old, p.size), p.raw.size
	if string(now) == string(was) {
		return false
	}
	from, to := 0, p.size
	if p.size > 2*rowSize {
		sameWord := func(at int) bool { return *(*[8]byte)(unsafe.Add(v, at)) == *(*[8]byte)(unsafe.Add(old, at)) }
		for from+8 < to && sameWord(from) {
			from += 8
		}
		for from+8 < to && sameWord(to-8) {
			to -= 8
		}
		if unit > 8 || unit&(unit-1) != 0 { // else words are whole elements
			from, to = from/unit*unit, (to+unit-1)/unit*unit
		}
	}
	d.Grow(len(p.head) + 2*maxHead + p.size)
	if 2*(to-from) > p.size {
		d.B = append(append(d.B, p.head...), now...)
	} else {
		d.B = append(append(append(d.B, p.rangeHead...), byte(from), msgpcode.Bin8, byte(to-from)), now[from:to]...)
	}
	d.setBytes(was[from:], now[from:to])
	return true
}

// pack returns n elements as they are sent, which lasts as long as the journal.
func (d *differ) pack(l *layout, items unsafe.Pointer, n int) []byte {
	if l.dense {
		return bytesAt(items, n*l.size)
	}
	packed := buffer.Get(n * l.size)
	d.held = append(d.held, packed)
	return l.pack(packed.B, items, n)
}

// dropPacked gives up the last result of pack. The layout is nil if there was none.
func (d *differ) dropPacked(l *layout) {
	if last := len(d.held) - 1; l != nil && !l.dense {
		d.held[last].Release()
		d.held[last], d.held = nil, d.held[:last]
	}
}

// resizePacked returns the bytes that the shadow at old will have.
func (d *differ) resizePacked(p *Plan, old unsafe.Pointer, size int) []byte {
	was := p.packed(old)
	if size == len(was) {
		return was
	}
	var now []byte
	switch {
	case size > cap(was):
		now = make([]byte, size, max(size, cap(was)+cap(was)/4))
		buffer.Fresh(now)
	case wasteful(size, cap(was), 1):
		now = make([]byte, size)
	default:
		now, was = was[:size], nil
	}
	d.setBytes(now, was[:min(size, len(was))])
	d.setSlice(unsafe.Pointer(p.packedSlice(old)), slice{unsafe.Pointer(unsafe.SliceData(now)), size, cap(now)})
	return now
}

func (d *differ) keepSpans(dst, now []byte) {
	for _, s := range d.spans {
		d.setBytes(dst[s.From:], now[s.From:s.To])
	}
}

func (d *differ) diffRawRanges(p *Plan, items slice, old unsafe.Pointer, ranges []Range) (changed bool) {
	l, was := p.raw, p.packed(old)
	list := pairList{start: d.open(opRanges)}
	d.verbatim(l.desc)
	d.length(items.len * l.size)
	dst := d.resizePacked(p, old, items.len*l.size)
	had := len(was) / l.size
	windows := joinRanges(ranges, min(had, items.len))
	if items.len > had { // what the slice has gained comes last, on its own
		windows = append(windows, Range{had, items.len})
	}
	for _, w := range windows {
		now, offset := d.pack(l, p.index(items.data, w.From), w.To-w.From), w.From*l.size
		if offset < len(was) {
			d.spans = findSpans(d.spans[:0], now, was[offset:], Range{0, len(now)}, l.size)
		} else {
			d.spans = append(d.spans[:0], Range{0, len(now)})
		}
		for _, s := range d.spans {
			d.addRange(&list, offset+s.From, now[s.From:s.To])
		}
		d.keepSpans(dst[offset:], now)
	}
	d.close(list.start, 3+2*list.pairs)
	return list.pairs > 0 || len(dst) != len(was)
}
