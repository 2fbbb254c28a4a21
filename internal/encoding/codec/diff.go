package codec

import (
	"sync"
	"time"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// A differ writes the difference from a shadow to a value. It notes in its journal how to move the
// shadow on, as the commit may yet be given up. The journal reads the value.
type differ struct {
	encoder
	journal
	batches
	graph   *graph
	records []record
	held    []*buffer.Buffer // that the journal reads
	bulk    int              // counts the bytes that were read, roughly

	proposing bool // the output is a proposal
	inAny     bool // the current value is inside an interface, and has no tag
}

var differs = sync.Pool{New: func() any { return new(differ) }}

func newDiffer(out *buffer.Buffer, g *graph) *differ {
	d := differs.Get().(*differ)
	if d.Buffer, d.graph = out, g; g != nil {
		d.numbers = g
	}
	return d
}

func (d *differ) release() {
	d.reset()
	d.discard()
	for _, b := range d.held {
		b.Release()
	}
	clear(d.held)
	clear(d.records)
	d.records = d.records[:0]
	d.forgetBatches()
	d.graph, d.held, d.bulk, d.proposing, d.inAny = nil, d.held[:0], 0, false, false
	differs.Put(d)
}

// diff appends the difference from the shadow at old to *v, as far as s reaches. If it reports
// no change, the caller takes back whatever was appended, along with the key or index that it wrote before.
func (d *differ) diff(p *Plan, v, old unsafe.Pointer, s *scope) (changed bool, err error) {
	switch {
	case p.kind <= kindTime:
		return d.diffLeaf(p, v, old)
	case p.head != "" && s == nil && !d.proposing:
		return d.diffSmall(p, v, old), nil
	case p.kind == kindCoder, p.kind == kindOpaque:
		return d.diffEncoded(p, v, (*string)(old))
	case p.kind == kindInterface:
		return d.diffInterface(p, v, old, s)
	case p.kind == kindReference:
		if pointerAt(v) == pointerAt(old) {
			return false, nil
		}
		return true, d.replace(p, v, old)
	case !p.editable(v, old):
		return d.diffNil(p, v, old)
	case d.proposing && d.indivisible(p, v, old):
		return d.proposeWhole(p, v, old)
	case p.raw != nil, p.kind == kindRecords:
		return d.diffRaw(p, v, old, s)
	case p.kind == kindPointer:
		bulk := d.bulk
		changed, err = d.diff(p.elem, pointerAt(v), pointerAt(old), s)
		d.repeats.note(p, pointerAt(v), d.bulk-bulk)
		return changed, err
	default:
		return d.diffComposite(p, v, old, s)
	}
}

// editable reports whether a difference can build on the shadow, rather than replace it.
func (p *Plan) editable(v, old unsafe.Pointer) bool {
	if p.kind == kindRecords {
		return (*Records)(v).desc != "" && (*Records)(v).desc == (*Records)(old).desc
	}
	return !p.isNil(v) && !p.shadow.isNil(old)
}

// A cycle can't go on for ever here, as the shadow has none. So it is copy that finds one.
func (d *differ) diffComposite(p *Plan, v, old unsafe.Pointer, s *scope) (changed bool, err error) {
	if err := p.refresh(v); err != nil {
		return false, err
	}
	d.depth++
	switch p.kind {
	case kindStruct:
		changed, err = d.diffFields(p, v, old, s)
	case kindMap, kindGroup:
		changed, err = d.diffEntries(p, v, *(**table)(old), s)
	default:
		changed, err = d.diffItems(p, p.items(v), old, s)
	}
	d.depth--
	return changed, err
}

// diffLeaf compares a number, string or time. A shadow takes over the memory of an equal one,
// so that unchanged can tell next time.
func (d *differ) diffLeaf(p *Plan, v, old unsafe.Pointer) (changed bool, err error) {
	switch p.kind {
	case kindString:
		now, was := *(*string)(v), (*string)(old)
		if d.bulk += len(now); buffer.Equal(bytesOf(now), bytesOf(*was)) {
			*was = now
			return false, nil
		}
		d.setString(old, now)
	case kindTime:
		now, was := *(*time.Time)(v), (*time.Time)(old)
		if now.Round(0).Equal(*was) {
			*was = now
			return false, nil
		}
		d.do(write{op: writeTime, dst: old, bits: uint64(now.Unix()), n: now.Nanosecond()})
	default:
		bits := load(v, p.size)
		if bits == load(old, p.size) {
			return false, nil
		}
		d.do(write{op: writeBits, dst: old, bits: bits, n: p.size})
	}
	d.verbatim(replacePrefix)
	return true, d.value(p, v)
}

// diffEncoded compares before it writes. The buffer would else stay as large as the longest
// unchanged value, and may be kept with a change of a few bytes.
func (d *differ) diffEncoded(p *Plan, v unsafe.Pointer, old *string) (changed bool, err error) {
	if p.kind == kindOpaque {
		if SameValue(bytesOf(*old), bytesOf(*(*string)(v))) {
			return false, nil
		}
		return true, d.replace(p, v, unsafe.Pointer(old))
	}
	data, err := p.marshal(v)
	if d.bulk += len(data); err != nil || p.marshaledAs(data, bytesOf(*old)) {
		return false, err
	}
	d.verbatim(replacePrefix)
	start := len(d.B)
	err = d.marshaled(p, data)
	d.setString(unsafe.Pointer(old), buffer.String(d.B[start:]))
	return true, err
}

// diffNil compares where the value or the shadow is nil.
func (d *differ) diffNil(p *Plan, v, old unsafe.Pointer) (changed bool, err error) {
	if p.encodesNil(v) && p.shadow.encodesNil(old) {
		return false, nil
	}
	if d.proposing && d.proposeAroundNil(p, v, old) {
		return true, nil
	}
	return true, d.replace(p, v, old)
}

// encodesNil reports nil, also behind pointers and interfaces without a tag.
func (p *Plan) encodesNil(v unsafe.Pointer) bool {
	p, v = p.content(v)
	return p.isNil(v) || p.kind == kindRecords && (*Records)(v).desc == "" ||
		(p.kind == kindInterface || p.kind == kindBox) && pointerAt(v) == nil
}

// content steps through the pointers and interfaces that leave no trace on the wire, as far as it can.
func (p *Plan) content(v unsafe.Pointer) (*Plan, unsafe.Pointer) {
	for range maxTrail {
		if p.kind == kindPointer && pointerAt(v) != nil {
			p, v = p.elem, pointerAt(v)
			continue
		}
		if p.kind != kindInterface && p.kind != kindBox {
			break
		}
		c, plan, held, _ := p.unbox(v) // whoever encodes it gets the error
		if c == nil || c.tag != "" {
			break
		}
		p, v = plan, held
	}
	return p, v
}

func (d *differ) diffInterface(p *Plan, v, old unsafe.Pointer, s *scope) (changed bool, err error) {
	b := (*box)(old)
	switch c := b.of; {
	case c == nil, pointerAt(v) == nil:
		return d.diffNil(p, v, old)
	case c.word != pointerAt(v):
		return d.diffOtherType(p, v, old)
	case c.tag == "":
		was := d.inAny
		d.inAny = was || p.typ != memberType
		changed, err = d.diff(c.plan, c.in(v), b.value(), s)
		d.inAny = was
		return changed, err
	default:
		d.head(wireArray, 3)
		d.length(opEntries)
		d.verbatim(c.tag)
		d.depth++
		changed, err = d.diff(c.plan, c.in(v), b.value(), s)
		d.depth--
		return changed, err
	}
}

// diffOtherType compares the encodings, as types without a tag may differ and be sent alike.
func (d *differ) diffOtherType(p *Plan, v, old unsafe.Pointer) (changed bool, err error) {
	if p.encodesNil(v) || p.shadow.encodesNil(old) {
		return d.diffNil(p, v, old)
	}
	out, both := d.Buffer, buffer.Get(0)
	defer both.Release()
	d.Buffer = both
	err = d.value(p.shadow, old)
	middle := len(both.B)
	if err == nil {
		err = d.replace(p, v, old)
	}
	if d.Buffer = out; err != nil {
		return false, err
	}
	was, now := both.B[:middle], both.B[middle+len(replacePrefix):]
	if !d.proposing {
		return d.compare(was, now), nil
	}
	d.bytes(both.B[middle:])
	return !SameValue(was, now), nil
}

// replace appends a replacement by *v, of which the shadow at old will get a copy.
func (d *differ) replace(p *Plan, v, old unsafe.Pointer) error {
	fresh := p.shadow.new()
	if err := d.add(p, v, fresh); err != nil {
		return err
	}
	d.forget(p, old)
	d.later(func() { p.shadow.assign(old, fresh) })
	return nil
}

// add appends a replacement by *v, and makes the zero memory at dst its shadow.
func (d *differ) add(p *Plan, v, dst unsafe.Pointer) error {
	if err := d.copy(p, v, dst); err != nil {
		return err
	}
	d.verbatim(replacePrefix)
	return d.value(p.shadow, dst)
}

// forget notes that a part of the shadow goes, with its references.
func (d *differ) forget(p *Plan, old unsafe.Pointer) {
	if p.refers {
		p.eachReference(old, d.graph.unrefer)
	}
}

// A pairList is a difference in the making: keys or indexes, each with its own difference.
type pairList struct {
	start int
	pairs int
}

// pair counts a pair whose key was written from keyStart on, or takes it back.
func (e *encoder) pair(list *pairList, keyStart int, changed bool) {
	if changed {
		list.pairs++
	} else {
		e.B = e.B[:keyStart]
	}
}

func (e *encoder) closeEntries(list pairList) (changed bool) {
	e.close(list.start, 1+2*list.pairs)
	return list.pairs > 0
}

func (d *differ) diffFields(p *Plan, v, old unsafe.Pointer, s *scope) (bool, error) {
	var list pairList
	if 1+2*len(p.fields) < 16 {
		list.start = d.openShort(opEntries)
	} else {
		list.start = d.open(opEntries)
	}
	for i := range p.fields {
		f, copied := &p.fields[i], &p.shadow.fields[i]
		part, wanted := s.field(i)
		if !wanted || f.plan.flat && sameMemory(f.in(v), copied.in(old), f.plan.size) {
			continue
		}
		if !f.plan.flat && (f.plan.isNil(f.in(v)) && pointerAt(copied.in(old)) == nil || f.plan.unchanged(f.in(v), copied.in(old), quickHops)) {
			continue
		}
		keyStart := len(d.B)
		d.verbatim(f.key)
		var changed bool
		var err error
		if f.omitEmpty {
			changed, err = d.diffOmittable(f.plan, f.in(v), copied.in(old), copied.sent(old), part)
		} else {
			changed, err = d.diff(f.plan, f.in(v), copied.in(old), part)
		}
		if err != nil {
			return false, atField(err, f)
		}
		d.pair(&list, keyStart, changed)
	}
	return d.closeEntries(list), nil
}

func (d *differ) diffOmittable(p *Plan, v, old unsafe.Pointer, sent *bool, s *scope) (changed bool, err error) {
	switch was, is := *sent, !p.isZero(v); {
	case !was && !is:
		return false, nil
	case !was && d.proposing:
		return true, d.proposeOmitted(p, v)
	case !was:
		d.do(write{op: writeBits, dst: unsafe.Pointer(sent), bits: 1, n: 1})
		return true, d.replace(p, v, old)
	case is, s != nil, d.proposesOmitted(p):
		return d.diff(p, v, old, s)
	default:
		d.null()
		d.forget(p, old)
		d.later(func() {
			p.shadow.at(old).SetZero()
			*sent = false
		})
		return true, nil
	}
}
