package codec

import (
	"encoding/binary"
	"reflect"
	"slices"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// When a scene moves, the same few numbers change in most of its pointees. Those are sent as a batch: a list
// of the pointees, and a raw value with an element for each, whose type names the fields. Of an array
// it may hold a range.

const (
	minBatch  = 4  // fewer pointees are sent one by one
	maxLeaves = 63 // of one type, as a verdict has a bit for each
	rowSize   = 16 // bytes of an array that count as one leaf, such as the translation of a matrix
)

// A leaf is a field that a batch can hold: a number, a bool or a row of a small plain array, that lies in place.
type leaf struct {
	segment
	path  []*field
	first int // of an array's elements
}

func (l *leaf) field() *field { return l.path[len(l.path)-1] }

type batchKey struct {
	plan    *Plan
	changed verdict
}

type batch struct {
	batchKey
	pointees []*pointee
}

// findLeaves divides a struct of a graph into p.leaves and p.rest.
func (p *Plan) findLeaves(in *Plan, path []*field, offset, shadowOffset int) {
	for i := range in.fields {
		f := &in.fields[i]
		part, path := f.plan, append(slices.Clip(path), f)
		offset, shadowOffset := offset+f.offset, shadowOffset+in.shadow.fields[i].offset
		switch {
		case !f.omitEmpty && part.kind == kindStruct && part.watcher == nil && len(path) < maxDescDepth/4:
			p.findLeaves(part, path, offset, shadowOffset)
		case !f.omitEmpty && len(p.leaves)+smallRaw/rowSize <= maxLeaves && part.isLeaf():
			unit, step := part.size, part.size
			if part.size > 2*rowSize {
				unit = part.elem.size
				step = (rowSize + unit - 1) / unit * unit
			}
			for at := 0; at < part.size; at += step {
				p.leaves = append(p.leaves, leaf{segment{offset: offset + at, shadowOffset: shadowOffset + at, size: min(step, part.size-at)}, path, at / unit})
			}
		default:
			p.rest = part.appendSegments(p.rest, offset, shadowOffset)
		}
	}
}

// isLeaf reports a small type whose memory is its raw form.
func (p *Plan) isLeaf() bool {
	if p.kind.scalar() {
		return wireSize(p) == p.size && littleEndian
	}
	return p.typ.Kind() == reflect.Array && p.plain && p.raw.dense && p.size <= smallRaw && len(p.raw.desc) <= smallRaw/4
}

// A verdict is a bit for each leaf that has changed in a pointee, or one of these.
type verdict uint64

const (
	unaltered verdict = 0
	unknown   verdict = 1 << maxLeaves // diff has to look
)

// judge only reads. It is quickest if likely says whether the pointee has changed.
func (t *pointee) judge(likely bool) (v verdict) {
	p := t.plan
	if p == nil || !likely && unchanged(p.segments, t.live, t.copy, quickHops) {
		return unaltered
	}
	if len(p.leaves) == 0 || !unchanged(p.rest, t.live, t.copy, quickHops) {
		return unknown
	}
	for i := range p.leaves {
		l := &p.leaves[i]
		now, was := unsafe.Add(t.live, l.offset), unsafe.Add(t.copy, l.shadowOffset)
		if l.size == rowSize && *(*[rowSize]byte)(now) != *(*[rowSize]byte)(was) || l.size != rowSize && !sameMemory(now, was, l.size) {
			v |= 1 << i
		}
	}
	return v
}

// take puts a pointee that may have changed into its batch, or compares it.
func (d *differ) take(t *pointee, v verdict) {
	if v == unknown {
		d.diffPointee(t, nil)
		return
	}
	if key := (batchKey{t.plan, v}); d.lastBatch == nil || d.lastBatch.batchKey != key {
		if d.lastBatch = d.batchOf[key]; d.lastBatch == nil {
			d.lastBatch = d.newBatch(key)
		}
	}
	d.lastBatch.pointees = append(d.lastBatch.pointees, t)
}

// batches are those of one Diff. Their lists are reused by the next.
type batches struct {
	all       []*batch
	batchOf   map[batchKey]*batch
	lastBatch *batch
}

func (b *batches) newBatch(key batchKey) *batch {
	if b.batchOf == nil {
		b.batchOf = map[batchKey]*batch{}
	}
	n := len(b.all)
	if b.all = slices.Grow(b.all, 1)[:n+1]; b.all[n] == nil {
		b.all[n] = new(batch)
	}
	b.all[n].batchKey, b.batchOf[key] = key, b.all[n]
	return b.all[n]
}

func (b *batches) forgetBatches() {
	for _, one := range b.all {
		clear(one.pointees)
		one.pointees = one.pointees[:0]
	}
	if len(b.all) > 0 {
		clear(b.batchOf)
		b.all, b.lastBatch = b.all[:0], nil
	}
}

// diffSmallBatches compares the pointees of those that would not pay.
func (d *differ) diffSmallBatches() {
	for _, b := range d.all {
		if len(b.pointees) < minBatch {
			for _, t := range b.pointees {
				d.diffPointee(t, nil)
			}
			b.pointees = slices.Delete(b.pointees, 0, len(b.pointees))
		}
	}
}

// writeBatches writes a pair for each.
func (d *differ) writeBatches(list *pairList) {
	for _, b := range d.all {
		if len(d.graph.dead) > 0 {
			b.pointees = slices.DeleteFunc(b.pointees, func(t *pointee) bool { return t.suspicion > 0 })
		}
		leaves := b.leaves()
		for part := range slices.Chunk(b.pointees, 1<<16) { // so that no length overflows
			d.writeBatch(part, leaves)
			list.pairs++
		}
	}
}

// leaves lists those that have changed, with the rows of each array joined.
func (k batchKey) leaves() (changed []leaf) {
	for i, l := range k.plan.leaves {
		switch last := len(changed) - 1; {
		case k.changed&(1<<i) == 0:
		case last >= 0 && slices.Equal(changed[last].path, l.path):
			changed[last].size = l.offset + l.size - changed[last].offset
		default:
			changed = append(changed, l)
		}
	}
	return changed
}

func (d *differ) writeBatch(pointees []*pointee, leaves []leaf) {
	numbers, last := buffer.Get(len(pointees)*binary.MaxVarintLen64), uint64(0)
	defer numbers.Release()
	for _, t := range pointees {
		numbers.B, last = binary.AppendUvarint(numbers.B, t.number-last), t.number
	}
	d.head(wireBinary, len(numbers.B))
	d.bytes(numbers.B)
	size, arrays := 0, []int(nil)
	for _, l := range leaves {
		if size += l.size; l.field().plan.kind == kindArray {
			arrays = append(arrays, l.first, l.field().plan.length)
		}
	}
	d.head(wireArray, len(arrays)+1)
	for _, n := range arrays {
		d.length(n)
	}
	d.rawHead(view(describeLeaves(nil, leaves, 0)), len(pointees)*size)
	start := len(d.B)
	d.B = d.B[:start+len(pointees)*size]
	b := d.B[start:]
	for _, t := range pointees {
		for i := range leaves {
			l := &leaves[i]
			moveShort(unsafe.Pointer(&b[0]), unsafe.Add(t.live, l.offset), l.size)
			b = b[l.size:]
		}
	}
	d.later(func() {
		for _, t := range pointees {
			for i := range leaves {
				l := &leaves[i]
				moveShort(unsafe.Add(t.copy, l.shadowOffset), unsafe.Add(t.live, l.offset), l.size)
			}
		}
	})
}

// moveShort spares a row the call.
func moveShort(dst, src unsafe.Pointer, size int) {
	if size == rowSize {
		*(*[rowSize]byte)(dst) = *(*[rowSize]byte)(src)
	} else {
		copy(bytesAt(dst, size), bytesAt(src, size))
	}
}

// describeLeaves appends the element type for leaves whose paths agree up to a depth.
func describeLeaves(b []byte, leaves []leaf, depth int) []byte {
	var fields [][]leaf
	for len(leaves) > 0 {
		n := 1
		for n < len(leaves) && leaves[n].path[depth] == leaves[0].path[depth] {
			n++
		}
		fields, leaves = append(fields, leaves[:n]), leaves[n:]
	}
	b = appendHead(b, wireMap, len(fields))
	for _, in := range fields {
		f := in[0].path[depth]
		switch b = append(b, f.key...); f.plan.kind {
		case kindStruct:
			b = describeLeaves(b, in, depth+1)
		case kindArray:
			b = append(appendUint(appendHead(b, wireArray, 2), uint64(in[0].size/f.plan.elem.size)), f.plan.raw.desc...)
		default:
			b = describe(b, f.plan)
		}
	}
	return b
}
