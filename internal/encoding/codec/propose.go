package codec

import (
	"reflect"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// Propose is Diff for a value that may have moved on by the time that Merge applies the result.
// A proposal holds nothing but what changed, and the shadow's length of each slice that it edits.
// No Advance follows it.
func (s *Shadow) Propose(out *buffer.Buffer, v unsafe.Pointer) (changed bool, err error) {
	start := len(out.B)
	d := newDiffer(out, nil)
	defer d.release()
	d.proposing = true
	if changed, err = d.diff(s.plan, v, s.copy, nil); err != nil || !changed {
		out.B = out.B[:start]
		return false, s.plan.blame(err)
	}
	return true, nil
}

// proposesOmitted reports whether a field that has become zero is compared all the same, as
// deleting it would take the master's changes to it along. In an `any` it is a key like any other.
func (d *differ) proposesOmitted(p *Plan) bool {
	return d.proposing && !d.inAny && p.kind >= kindStruct && p.kind <= kindMap
}

// proposeOmitted writes the proposal for a field that was left out for being zero.
func (d *differ) proposeOmitted(p *Plan, v unsafe.Pointer) error {
	if p.kind == kindStruct || p.kind == kindArray {
		zero := p.shadow.new()
		if p.watcher == nil && !d.indivisible(p, v, zero) && d.copy(p, p.new(), zero) == nil && d.proposeAfter(opCreate, p, v, zero) {
			return nil
		}
	} else if d.proposeCreation(p, v) {
		return nil
	}
	return d.add(p, v, p.shadow.new())
}

// proposeUpdate marks a replacement, which starts at start, as that of a key which has to be there.
func (d *differ) proposeUpdate(start int) {
	if view(d.B[start:start+2]) == replacePrefix {
		d.B[start+1] = opUpdate
	}
}

func (p *Plan) mayHoldFloat() bool {
	for i := range p.fields {
		if p.fields[i].plan.mayHoldFloat() {
			return true
		}
	}
	return p.kind == kindFloat || p.kind == kindInterface || p.kind == kindArray && p.elem.mayHoldFloat()
}

// indivisible reports a value whose parts mean nothing when they are mixed with another's:
// a UUID, a complex number, or a Grid that has a new shape.
func (d *differ) indivisible(p *Plan, v, old unsafe.Pointer) bool {
	if p.watcher == nil {
		return p.typ == uuidType || p.kind == kindArray && p.typ.Kind() != reflect.Array
	}
	start, shape := len(d.B), &p.fields[gridShape]
	changed, err := d.diff(shape.plan, shape.in(v), p.shadow.fields[gridShape].in(old), nil)
	d.B = d.B[:start]
	return changed || err != nil
}

func (d *differ) proposeWhole(p *Plan, v, old unsafe.Pointer) (changed bool, err error) {
	if p.watcher == nil && string(d.pack(p.raw, v, p.length)) == string(p.packed(old)) {
		return false, nil
	}
	return true, d.replace(p, v, old)
}

// proposeAroundNil writes the proposal for a value that had nothing to build on, or has become
// nil. It reports false, having written nothing, where only a replacement will do.
func (d *differ) proposeAroundNil(p *Plan, v, old unsafe.Pointer) bool {
	if p.shadow.encodesNil(old) {
		return d.proposeCreation(p, v)
	}
	return (p.kind == kindSlice || p.kind == kindMap) && d.proposeAfter(opEmpty, p, v, old)
}

// proposeCreation is proposeAroundNil where there was nothing.
func (d *differ) proposeCreation(p *Plan, v unsafe.Pointer) bool {
	if p.encodesNil(v) {
		return false
	}
	p, v = p.content(v)
	empty := p.shadow.new()
	switch p.kind {
	case kindRecords:
		r := (*Records)(v)
		*(*Records)(empty) = Records{desc: r.desc, size: r.size}
	case kindMap:
		*(**table)(empty) = new(table)
	case kindSlice:
		*(*[]byte)(empty) = []byte{}
	default:
		return false
	}
	return d.proposeAfter(opCreate, p, v, empty)
}

// proposeAfter writes an opCreate from the shadow at old, or an opEmpty, and then the proposal.
// If that fails it reports false: a replacement nests less deep, or gives the error again.
func (d *differ) proposeAfter(op int, p *Plan, v, old unsafe.Pointer) bool {
	start, depth, inAny := len(d.B), d.depth, d.inAny
	d.head(wireArray, operands[op])
	d.length(op)
	var err error
	if op == opCreate {
		err = d.value(p.shadow, old)
	}
	switch d.depth++; {
	case err != nil:
	case p.raw != nil, p.kind == kindRecords:
		_, err = d.diffRaw(p, v, old, nil)
	default:
		_, err = d.diffComposite(p, v, old, nil)
	}
	fits := err == nil && depth+1 < MaxDepth
	if d.unwind(depth); !fits {
		d.B, d.inAny = d.B[:start], inAny
	}
	return fits
}

// proposePacked is diffPacked with ranges that hold no unchanged element.
func (e *encoder) proposePacked(desc string, unit int, now, old []byte) (changed bool, err error) {
	list := pairList{start: e.open(opMergeRanges)}
	e.verbatim(desc)
	e.length(len(old))
	e.length(len(now))
	common := min(len(now), len(old))
	for to := 0; ; {
		from := firstChange(now[:common], old[:common], to) / unit * unit
		if from >= common/unit*unit {
			break
		}
		for to = from + unit; to+unit <= common && !buffer.Equal(now[to:to+unit], old[to:to+unit]); {
			to += unit
		}
		e.addRange(&list, from, now[from:to])
	}
	if len(now) > common {
		e.addRange(&list, common, now[common:])
	}
	e.close(list.start, 4+2*list.pairs)
	return list.pairs > 0 || len(now) != len(old), checkLength(4 + 2*uint64(list.pairs))
}
