package codec

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// When a scene moves, the same few numbers change in most of its pointees. Those are sent as a batch: a list
// of the pointees, and a raw value with an element for each, whose type names the fields.

const (
	minBatch  = 4  // fewer pointees are sent one by one
	maxLeaves = 64 // of one type, as a mask has a bit for each
)

// A leaf is a field that a batch can hold: a number, a bool or a small plain array that lies in place.
type leaf struct {
	segment
	path []*field
}

type batchKey struct {
	plan    *Plan
	changed uint64 // a bit for each of its leaves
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
		case !f.omitEmpty && len(p.leaves) < maxLeaves && part.isLeaf():
			p.leaves = append(p.leaves, leaf{segment{offset: offset, shadowOffset: shadowOffset, size: part.size}, path})
		default:
			p.rest = part.appendSegments(p.rest, offset, shadowOffset)
		}
	}
}

// isLeaf reports a type whose memory is its raw form, and which is sent whole anyway.
func (p *Plan) isLeaf() bool {
	if p.kind.scalar() {
		return wireSize(p) == p.size && littleEndian
	}
	return p.kind == kindArray && p.plain && p.raw.dense && p.size <= smallRaw && len(p.raw.desc) <= smallRaw/4
}

// batched puts a pointee into a batch, if nothing but leaves has changed.
func (d *differ) batched(t *pointee) bool {
	p := t.plan
	var changed uint64
	for i := range p.leaves {
		if l := &p.leaves[i]; !sameMemory(unsafe.Add(t.live, l.offset), unsafe.Add(t.copy, l.shadowOffset), l.size) {
			changed |= 1 << i
		}
	}
	if changed == 0 || !unchanged(p.rest, t.live, t.copy, quickHops) {
		return false
	}
	if key := (batchKey{p, changed}); d.lastBatch == nil || d.lastBatch.batchKey != key {
		if d.lastBatch = d.batchOf[key]; d.lastBatch == nil {
			d.lastBatch = d.newBatch(key)
		}
	}
	d.lastBatch.pointees = append(d.lastBatch.pointees, t)
	return true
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
		var leaves []leaf
		size := 0
		for i, l := range b.plan.leaves {
			if b.changed&(1<<i) != 0 {
				leaves, size = append(leaves, l), size+l.size
			}
		}
		for part := range slices.Chunk(b.pointees, 1<<16) { // so that no length overflows
			d.writeBatch(part, leaves, size)
			list.pairs++
		}
	}
}

func (d *differ) writeBatch(pointees []*pointee, leaves []leaf, size int) {
	numbers, last := buffer.Get(len(pointees)*binary.MaxVarintLen64), uint64(0)
	defer numbers.Release()
	for _, t := range pointees {
		numbers.B, last = binary.AppendUvarint(numbers.B, t.number-last), t.number
	}
	d.head(wireBinary, len(numbers.B))
	d.bytes(numbers.B)
	d.rawHead(view(describeLeaves(nil, leaves, 0)), len(pointees)*size)
	b := d.B
	for _, t := range pointees {
		for i := range leaves {
			b = append(b, bytesAt(unsafe.Add(t.live, leaves[i].offset), leaves[i].size)...)
		}
	}
	d.B = b
	d.later(func() {
		for _, t := range pointees {
			for i := range leaves {
				l := &leaves[i]
				copy(bytesAt(unsafe.Add(t.copy, l.shadowOffset), l.size), bytesAt(unsafe.Add(t.live, l.offset), l.size))
			}
		}
	})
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
		if b = append(b, f.key...); f.plan.kind == kindStruct {
			b = describeLeaves(b, in, depth+1)
		} else {
			b = describe(b, f.plan)
		}
	}
	return b
}
