package codec

import "unsafe"

// What unchanged reads may have to be read again by diff, so it gives up beyond these.
const (
	quickHops  = 2       // pointers, slices and interfaces in a row
	quickBytes = 4 << 10 // of one array or slice
)

// A segment is a part of a value, and where its shadow has it.
type segment struct {
	offset, shadowOffset int
	size                 int   // of a part whose memory is compared
	plan                 *Plan // of any other
}

// appendSegments joins neighbours, so that most of a struct is compared in one go.
func (p *Plan) appendSegments(segments []segment, offset, shadowOffset int) []segment {
	switch {
	case p.kind == kindStruct && p.watcher == nil:
		for i, f := range p.fields {
			segments = f.plan.appendSegments(segments, offset+f.offset, shadowOffset+p.shadow.fields[i].offset)
		}
		return segments
	// Strings can't be written, so one with the same address and length is the same.
	case p.kind <= kindTime, p.kind == kindReference, p.kind == kindArray && p.raw != nil && p.raw.dense && p.size <= quickBytes:
		if n := len(segments) - 1; n >= 0 && segments[n].plan == nil {
			if last := &segments[n]; last.offset+last.size == offset && last.shadowOffset+last.size == shadowOffset {
				last.size += p.size
				return segments
			}
		}
		return append(segments, segment{offset: offset, shadowOffset: shadowOffset, size: p.size})
	default:
		return append(segments, segment{offset: offset, shadowOffset: shadowOffset, plan: p})
	}
}

func sameMemory(a, b unsafe.Pointer, size int) bool {
	return unsafe.String((*byte)(a), size) == unsafe.String((*byte)(b), size)
}

// unchanged settles the commonest case without writing. If it reports false, diff has to look.
func (p *Plan) unchanged(v, old unsafe.Pointer, hops int) bool {
	return unchanged(p.segments, v, old, hops)
}

func unchanged(segments []segment, v, old unsafe.Pointer, hops int) bool {
	for i := range segments {
		c := &segments[i]
		v, old := unsafe.Add(v, c.offset), unsafe.Add(old, c.shadowOffset)
		switch {
		case c.plan == nil:
			if !sameMemory(v, old, c.size) {
				return false
			}
		case c.plan.kind >= kindSlice && c.plan.kind <= kindInterface && pointerAt(v) == nil: // each starts with a pointer
			if pointerAt(old) != nil {
				return false
			}
		case !c.plan.unchangedPart(v, old, hops):
			return false
		}
	}
	return true
}

// unchangedPart is unchanged for the plan of a segment, and a value that is not nil.
func (p *Plan) unchangedPart(v, old unsafe.Pointer, hops int) bool {
	switch {
	case p.kind == kindInterface:
		b := (*box)(old)
		if b.of == nil || b.of.word != pointerAt(v) {
			return false
		}
		if b.of.plan.kind == kindReference {
			return b.data == pointerAt(b.of.in(v))
		}
		return hops > 0 && b.of.plan.unchanged(b.of.in(v), b.value(), hops-1)
	case hops == 0:
		return false
	case p.kind == kindPointer:
		return pointerAt(old) != nil && p.elem.unchanged(pointerAt(v), pointerAt(old), hops-1)
	case !p.isList():
		return false
	}
	now := p.items(v)
	size := now.len * p.elem.size
	if size > quickBytes {
		return false
	}
	if p.raw != nil {
		was := p.packed(old)
		return p.raw.dense && was != nil && string(was) == string(bytesAt(now.data, size))
	}
	was := p.shadow.items(old)
	return was.data != nil && was.len == now.len && p.unchangedItems(now.data, was.data, 0, now.len, hops-1) == now.len
}

// lookAhead is how many pointees are loaded at a time before they are compared. Where they lie
// scattered, the processor then waits for them together, and not for one after the other.
const lookAhead = 16

// touch loads the start and the end of what is compared first of a value. The caller passes the sum to loaded.
// It reads nothing that is not sent, as the application may be using that.
func (p *Plan) touch(v unsafe.Pointer) byte {
	if v == nil || len(p.segments) == 0 {
		return 0
	}
	first, last := &p.segments[0], &p.segments[len(p.segments)-1]
	if first.size == 0 || last.size == 0 && (last.plan == nil || last.plan.kind < kindSlice || last.plan.kind > kindInterface) {
		return 0
	}
	return *(*byte)(unsafe.Add(v, first.offset)) + *(*byte)(unsafe.Add(v, first.offset+first.size-1)) + *(*byte)(unsafe.Add(v, last.offset))
}

// loaded keeps the compiler from leaving the loads out.
//
//go:noinline
func loaded(byte) {}

// unchangedItems returns the first index from from up to to whose element may have changed, or to.
func (p *Plan) unchangedItems(now, was unsafe.Pointer, from, to, hops int) int {
	elem := p.elem
	if from < to && elem.flat {
		size := to * elem.size
		return firstChange(bytesAt(now, size), bytesAt(was, size), from*elem.size) / elem.size
	}
	for from < to && elem.unchanged(p.index(now, from), p.shadow.index(was, from), hops) {
		from++
	}
	return from
}
