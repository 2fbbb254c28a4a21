package codec

import (
	"encoding/binary"
	"iter"
	"slices"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// A batchReader is a batch that has been checked.
type batchReader struct {
	shape         *shape
	numbers, data []byte
	count         int
}

func (r *reader) atBatch() bool { return r.peek().kind == wireBinary }

func (r *reader) batch() (b batchReader, err error) {
	b.numbers = r.take(r.next().n)
	list := r.next()
	if list.kind != wireArray || list.n == 0 {
		return b, corrupt("a batch holds %v", list.kind)
	}
	places := *r
	for range list.n - 1 {
		r.skip()
	}
	places.b = places.b[:len(places.b)-len(r.b)]
	t := r.next()
	if t.kind != wireExt {
		return b, corrupt("a batch holds %v", t.kind)
	}
	desc, data, ok := splitRaw(t.kind, r.take(t.n))
	if !ok {
		return b, corrupt("a batch without an element type")
	}
	if b.shape, err = parseShape(bytesOf(desc)); err != nil {
		return b, err
	}
	if !b.shape.place(&places) || len(places.b) > 0 {
		return b, corrupt("a batch does not place each of its arrays")
	}
	for rest := b.numbers; len(rest) > 0; b.count++ {
		_, n := binary.Uvarint(rest)
		if n <= 0 {
			return b, corrupt("bad number in a batch")
		}
		rest = rest[n:]
	}
	if b.data = data; b.shape.kind != kindStruct || len(data)%b.shape.size != 0 || len(data)/b.shape.size != b.count {
		return b, corrupt("a batch of %d pointees does not have a struct for each", b.count)
	}
	return b, nil
}

// place reads where the elements of each array go.
func (s *shape) place(r *reader) bool {
	if s.kind == kindStruct {
		return !slices.ContainsFunc(s.parts, func(part *shape) bool { return !part.place(r) })
	}
	if s.kind != kindArray {
		return true
	}
	for _, n := range []*int{&s.first, &s.whole} {
		if len(r.b) == 0 {
			return false
		}
		var err error
		if *n, err = r.length(); err != nil {
			return false
		}
	}
	return s.whole <= maxElemSize/s.parts[0].size && s.first <= s.whole-s.length
}

// all gives each pointee's number and element.
func (b batchReader) all() iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		for number := uint64(0); len(b.numbers) > 0; b.data = b.data[b.shape.size:] {
			gap, n := binary.Uvarint(b.numbers)
			if number, b.numbers = number+gap, b.numbers[n:]; !yield(number, b.data[:b.shape.size]) {
				return
			}
		}
	}
}

// difference writes the ordinary difference that an element of a batch stands for.
func (s *shape) difference(w writer, data []byte) {
	switch s.kind {
	case kindStruct:
		w.head(wireArray, 1+2*len(s.parts))
		w.length(opEntries)
		for i, part := range s.parts {
			w.verbatim(s.keys[i])
			part.difference(w, data)
			data = data[part.size:]
		}
	case kindArray:
		w.head(wireArray, 5)
		w.length(opRanges)
		w.verbatim(s.parts[0].desc)
		w.length(s.whole * s.parts[0].size)
		w.length(s.first * s.parts[0].size)
		w.head(wireBinary, s.size)
		w.bytes(data[:s.size])
	default:
		w.verbatim(replacePrefix)
		w.scalar(s.kind, s.size, s.bits(data))
	}
}

// differenceSize is no less than that of an element's difference.
func (s *shape) differenceSize() int64 { return int64(s.size + 8*len(s.desc)) }

// withoutBatches turns a graph's difference, which has passed validate, into one of an ordinary map.
func withoutBatches(delta []byte) ([]byte, error) {
	d := newDecoder(delta)
	out := buffer.Get(0)
	defer out.Release()
	w := writer{out}
	list := pairList{start: w.open(opEntries)}
	op, pairs, err := d.operation()
	if err != nil || op != opEntries {
		return delta, d.finish(err)
	}
	for ; pairs > 0; pairs-- {
		if !d.atBatch() {
			w.bytes(d.skip())
			w.bytes(d.skip())
			list.pairs++
			continue
		}
		b, err := d.batch()
		if err == nil {
			err = d.charge(b.count, b.shape.differenceSize())
		}
		if err != nil {
			return nil, d.finish(err)
		}
		for number, element := range b.all() {
			w.reference(number)
			b.shape.difference(w, element)
			list.pairs++
		}
	}
	w.close(list.start, 1+2*list.pairs)
	return buffer.Clone(out.B), d.finish(nil)
}

// A batchTarget is where the fields of a batch lie in one type.
type batchTarget struct {
	layout
	plan   *Plan
	fields []batchField
}

type batchField struct {
	path  string
	shape *shape
}

// add reports false unless p has each field of s with just that type.
func (t *batchTarget) add(s *shape, p *Plan, offset int, path string) bool {
	switch {
	case s.kind == kindStruct:
	case !p.isLeaf():
		return false
	case s.kind == kindArray:
		if p.kind != kindArray || p.length != s.whole || p.raw.desc != s.parts[0].desc {
			return false
		}
		t.layout.add(p.elem, offset+s.first*p.elem.size, s.length)
		t.fields = append(t.fields, batchField{path[1:], s})
		return true
	default:
		t.layout.add(p, offset, 1)
		t.fields = append(t.fields, batchField{path[1:], s})
		return string(describe(nil, p)) == s.desc
	}
	var seen fieldSet
	for i, part := range s.parts {
		name, _ := (&reader{bytesOf(s.keys[i])}).str()
		j := p.lookup(name, 0)
		if j < 0 || seen.has(j) || p.watcher != nil || !t.add(part, p.fields[j].plan, offset+p.fields[j].offset, path+"."+p.fields[j].goName) {
			return false
		}
		seen.add(j)
	}
	return true
}

// patchBatch copies the elements straight into pointees whose type has the same fields as the first.
func (d *decoder) patchBatch() error {
	b, err := d.batch()
	if err != nil {
		return err
	}
	var target *batchTarget
	fits, first := false, len(d.addresses)
	for number, element := range b.all() {
		t, err := d.listed(number)
		if err != nil {
			return err
		}
		if target == nil && t.encoded == nil {
			target = &batchTarget{layout: layout{stride: t.plan.size}, plan: t.plan}
			fits = target.add(b.shape, t.plan, 0, "")
		}
		if !fits || t.plan != target.plan || t.encoded != nil {
			if err := d.patchElement(t, b.shape, element); err != nil {
				return t.blame(err)
			}
			d.addresses = append(d.addresses, nil)
			continue
		}
		d.addresses = append(d.addresses, t.address)
		for i := 0; i < len(target.fields) && d.tracking; i++ {
			d.path = append(d.path, target.fields[i].path...)
			if s := target.fields[i].shape; s.kind == kindArray {
				d.noteRange(Range{s.first, s.first + s.length}, s.whole)
			} else {
				d.note(Modified)
			}
			d.leave(0)
		}
	}
	if addresses := d.addresses[first:]; fits {
		d.later(func() { target.scatter(addresses, b.data) })
	}
	return nil
}

func (t *batchTarget) scatter(addresses []unsafe.Pointer, data []byte) {
	for i, address := range addresses {
		switch element := data[i*t.size:][:t.size]; {
		case address == nil:
		case t.bools:
			t.unpack(address, element)
		default:
			for j := range t.runs {
				r := &t.runs[j]
				moveShort(unsafe.Add(address, r.mem), unsafe.Pointer(&element[r.wire]), r.size)
			}
		}
	}
}

// patchElement applies an element as the difference that it stands for.
func (d *decoder) patchElement(t *replicaPointee, s *shape, element []byte) error {
	if err := d.charge(1, s.differenceSize()); err != nil {
		return err
	}
	out, rest := buffer.Get(0), d.b
	defer out.Release()
	s.difference(writer{out}, element)
	d.b = buffer.Clone(out.B) // the journal reads it
	err := d.patchPointee(t)
	d.b = rest
	return err
}
