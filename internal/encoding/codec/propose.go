package codec

import (
	"reflect"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// Propose is Diff for a value that may have moved on by the time that Merge applies the result.
// A proposal holds nothing but what changed, and the shadow's length of each slice that it edits.
func (s *Shadow) Propose(out *buffer.Buffer, v unsafe.Pointer) (changed bool, err error) {
	return s.diff(out, v, true)
}

// These stand in for a key that the shadow lacks, and are only read.
var (
	absentKey    = nilNode()
	omittedField = nilNode() // a struct or array that was left out for being zero
)

// proposeField returns what to compare a field with, given what the shadow has for it.
func proposeField(f *field, old *node) *node {
	switch {
	case old != nil:
		return old
	case f.omitEmpty && (f.plan.kind == kindStruct || f.plan.kind == kindArray):
		return &omittedField
	default:
		return &absentKey
	}
}

// proposesOmitted reports whether a field that has become zero is compared all the same, as
// deleting it would take the master's changes to it along. In an `any` it is a key like any other.
func (e *encoder) proposesOmitted(f *field, old *branch) bool {
	return e.proposing && !e.boxed && f.plan.kind >= kindStruct && f.plan.kind <= kindMap && old.find(f.key, 0) >= 0
}

// proposeEntry is pair for an entry of a map, whose key has just been written.
func (e *encoder) proposeEntry(list *pairList, keyStart int, p *Plan, elem unsafe.Pointer, old *node) error {
	if old == nil && !p.key.mayHoldFloat() { // a new -0.0 must not build on the 0.0 that it replaces
		return e.pair(list, keyStart, p.elem, elem, &absentKey)
	}
	start := len(e.B)
	err := e.pair(list, keyStart, p.elem, elem, old)
	if err == nil && old != nil && len(e.B) > start && view(e.B[start:start+2]) == replacePrefix {
		e.B[start+1] = opUpdate
	}
	return err
}

func (p *Plan) mayHoldFloat() bool {
	for i := range p.fields {
		if p.fields[i].plan.mayHoldFloat() {
			return true
		}
	}
	return p.kind == kindFloat || p.kind == kindAny || p.kind == kindArray && p.elem.mayHoldFloat()
}

// indivisible reports a value whose parts mean nothing when they are mixed with another's:
// a UUID, a complex number, or a Grid that has a new shape.
func (e *encoder) indivisible(p *Plan, v unsafe.Pointer, n *node) bool {
	if p.watcher == nil {
		return p.typ == uuidType || p.kind == kindArray && p.typ.Kind() != reflect.Array
	}
	shape := &p.fields[gridShape]
	old, start := n.entry(shape.key), len(e.B)
	same := old != nil && e.value(shape.plan, shape.in(v)) == nil && old.equal(&reader{e.B[start:]})
	e.B = e.B[:start]
	return !same
}

// proposeAroundNil writes the proposal for a value that had nothing to build on, or has become
// nil. It reports false, having written nothing, for any other value, and where only a
// replacement will do.
func (e *encoder) proposeAroundNil(p *Plan, v unsafe.Pointer, n *node) bool {
	collection := p.kind == kindSlice || p.kind == kindMap
	start, depth, trail, boxed := len(e.B), e.depth, len(e.trail), e.boxed
	var err error
	switch {
	case collection && p.isNil(v) && p.editable(n):
		e.head(wireArray, 2)
		e.length(opEmpty)
	case n == &omittedField, n.isNil() && (collection && !p.isNil(v) || p.kind == kindRecords && (*Records)(v).desc != ""):
		e.head(wireArray, 3)
		e.length(opCreate)
		n, err = e.blank(p, v)
	default:
		return false
	}
	e.depth++
	switch {
	case err != nil:
	case p.kind == kindRecords:
		_, err = e.diff(p, v, n)
	case p.raw != nil:
		_, err = e.diffRaw(p.raw, p.items(v), n.data)
	default:
		_, err = e.diffComposite(p, v, n)
	}
	fits := err == nil && depth+1 < maxDepth
	if e.depth = depth; !fits { // a replacement nests less deep, or gives the error again
		clear(e.trail[trail:])
		e.B, e.trail, e.boxed = e.B[:start], e.trail[:trail], boxed
	}
	return fits
}

// blank writes and returns the empty slice or map, or the zero struct or array, of *v's type.
func (e *encoder) blank(p *Plan, v unsafe.Pointer) (*node, error) {
	start := len(e.B)
	switch {
	case p.kind == kindRecords:
		e.rawHead((*Records)(v).desc, 0)
	case p.kind == kindMap:
		e.head(wireMap, 0)
	case p.kind == kindSlice && p.raw != nil:
		e.rawHead(p.raw.desc, 0)
	case p.kind == kindSlice:
		e.head(wireArray, 0)
	default:
		_, zero := p.alloc()
		if err := e.value(p, zero); err != nil {
			return nil, err
		}
	}
	n := new(node)
	n.set(&reader{e.B[start:]})
	return n, nil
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
