package codec

import (
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// maxTrail bounds chains of pointers and interfaces, which add no depth on the wire.
const maxTrail = 4 * MaxDepth

// An encoder writes values, from Go memory or from a shadow.
type encoder struct {
	writer
	depth   int
	trail   []visit // the pointers, slices and maps that lead to the current value
	spans   []Range // scratch space for the ranges of a raw value
	inKey   bool
	numbers numbering // of pointees, in a graph
	repeats repeats

	heldOnly bool // leave out a group's members that hold no version yet
}

// A numbering knows a graph's pointees by their addresses.
type numbering interface {
	number(p *Plan, address unsafe.Pointer) (uint64, bool)
}

type visit struct {
	plan   *Plan
	target unsafe.Pointer
	length int
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func newEncoder(out *buffer.Buffer) *encoder {
	e := encoders.Get().(*encoder)
	e.Buffer = out
	return e
}

func (e *encoder) release() {
	e.reset()
	encoders.Put(e)
}

func (e *encoder) reset() {
	e.unwind(0)
	e.Buffer, e.numbers, e.heldOnly = nil, nil, false
	e.repeats.reset()
	if cap(e.spans) > 1<<14 {
		e.spans = nil
	}
}

// unwind makes the encoder usable after an error.
func (e *encoder) unwind(depth int) {
	clear(e.trail)
	e.depth, e.trail, e.inKey = depth, e.trail[:0], false
}

// cure ends an error for a value that is not a tree.
func (p *Plan) cure() string {
	if p.graph {
		return "; in a Graph, only pointers may form cycles and long chains"
	}
	return "; object.Graph allows that of an object's pointers, and in an `any` once their type has been given to object.RegisterType"
}

// descend counts a level of nesting, which the caller takes back.
func (e *encoder) descend(p *Plan) error {
	if e.depth++; e.depth > MaxDepth {
		return refuse("nested more than %d deep%s", MaxDepth, p.cure())
	}
	return nil
}

// refresh makes a watched value current.
func (p *Plan) refresh(v unsafe.Pointer) error {
	if p.watcher != nil {
		if err := p.watcherAt(v).Refresh(); err != nil {
			return refuse("%w", err)
		}
	}
	return nil
}

// enter steps into the struct, group, array, slice, map or pointer at v. An error ends the whole
// walk, so only success has to be matched by leave.
func (e *encoder) enter(p *Plan, v unsafe.Pointer) error {
	if p.kind != kindPointer {
		if err := e.descend(p); err != nil {
			return err
		}
	}
	if p.kind.inPlace() {
		return p.refresh(v)
	}
	if len(e.trail) > maxTrail {
		return refuse("nested more than %d deep%s", MaxDepth, p.cure())
	}
	here := visit{plan: p, target: pointerAt(v)}
	if p.kind == kindSlice {
		here.length = (*slice)(v).len
	}
	if slices.Contains(e.trail, here) {
		return refuse("a cycle: the value contains itself%s", p.cure())
	}
	e.trail = append(e.trail, here)
	return nil
}

func (e *encoder) leave(p *Plan) {
	if p.kind != kindPointer {
		e.depth--
	}
	if !p.kind.inPlace() {
		last := len(e.trail) - 1
		e.trail[last], e.trail = visit{}, e.trail[:last]
	}
}

// isNil reports a nil slice, map or pointer. Each starts with a pointer.
func (p *Plan) isNil(v unsafe.Pointer) bool {
	return (p.kind >= kindSlice && p.kind <= kindPointer || p.kind == kindPacked && p.live.kind == kindSlice) && pointerAt(v) == nil
}

func (e *encoder) value(p *Plan, v unsafe.Pointer) error {
	switch {
	case p.kind.scalar():
		e.scalar(p.kind, p.size, load(v, p.size))
	case p.kind == kindString:
		return e.text(wireString, *(*string)(v))
	case p.isNil(v):
		e.null()
	case p.raw != nil:
		return e.raw(p.raw, p.items(v))
	case p.kind == kindTime:
		e.time(*(*time.Time)(v))
	case p.kind == kindCoder:
		return e.coded(p, v)
	case p.kind == kindInterface, p.kind == kindBox:
		return e.boxed(p, v)
	case p.kind == kindPacked:
		e.packed(p.live, v)
	case p.kind == kindReference, p.kind == kindPointer:
		return e.pointer(p, v)
	case p.kind == kindRecords:
		if r := (*Records)(v); r.desc != "" {
			e.rawHead(r.desc, len(r.data))
			e.bytes(r.data)
		} else {
			e.null()
		}
	case p.kind == kindOpaque:
		return e.foreign(p, bytesOf(string(*(*Opaque)(v))))
	default:
		return e.composite(p, v)
	}
	return nil
}

func (e *encoder) pointer(p *Plan, v unsafe.Pointer) error {
	// A shadow's pointers lead to its own memory. A replica's are numbered if its master's were.
	if e.numbers != nil && (p.kind == kindReference || p.live == nil) {
		if number, ok := e.numbers.number(p.elem, pointerAt(v)); ok {
			e.reference(number)
			return nil
		}
	}
	start := len(e.B)
	err := e.composite(p, v)
	e.repeats.note(p, pointerAt(v), len(e.B)-start)
	return err
}

func (e *encoder) composite(p *Plan, v unsafe.Pointer) error {
	err := e.enter(p, v)
	if err != nil {
		return err
	}
	switch p.kind {
	case kindStruct:
		err = e.structure(p, v)
	case kindMap, kindGroup:
		err = e.mapping(p, v)
	case kindTable:
		err = e.table(p, *(**table)(v))
	case kindPointer:
		err = e.value(p.elem, *(*unsafe.Pointer)(v))
	default:
		err = e.list(p, p.items(v))
	}
	if err == nil {
		e.leave(p)
	}
	return err
}

func (e *encoder) structure(p *Plan, v unsafe.Pointer) error {
	n := len(p.fields)
	if p.omitEmpty {
		for i := range p.fields {
			if p.fields[i].omitted(v) {
				n--
			}
		}
	}
	e.head(wireMap, n)
	for i := range p.fields {
		f := &p.fields[i]
		if f.omitted(v) {
			continue
		}
		e.verbatim(f.key)
		if err := e.value(f.plan, f.in(v)); err != nil {
			return atField(err, f)
		}
	}
	return nil
}

func (e *encoder) list(p *Plan, s slice) error {
	if err := checkLength(uint64(s.len)); err != nil {
		return err
	}
	e.head(wireArray, s.len)
	for i := range s.len {
		if err := e.value(p.elem, p.index(s.data, i)); err != nil {
			return atIndex(err, i)
		}
	}
	return nil
}

func (l *layout) checkLength(n int) error {
	if l.desc == byteDesc {
		return checkLength(uint64(n))
	}
	return checkLength(uint64(len(l.desc)) + uint64(n)*uint64(l.size))
}

func (e *encoder) raw(l *layout, s slice) error {
	if err := l.checkLength(s.len); err != nil {
		return err
	}
	e.rawHead(l.desc, s.len*l.size)
	e.B = l.pack(e.B, s.data, s.len)
	return nil
}

// packed writes the shadow, which is at v, of a plain array or slice.
func (e *encoder) packed(p *Plan, v unsafe.Pointer) {
	data := p.packed(v)
	e.rawHead(p.raw.desc, len(data))
	e.B = buffer.Append(e.B, data)
}

func (e *encoder) mapping(p *Plan, v unsafe.Pointer) error {
	c := e.openCursor(p, v)
	defer c.close()
	e.head(wireMap, c.length)
	var seen map[string]bool
	for c.next() {
		key, err := e.keyAt(c)
		if err == nil && !p.key.simpleKey() {
			seen, err = p.addKey(seen, key)
		}
		if err != nil {
			return err
		}
		e.key(p, key)
		if err := e.value(p.elem, c.elem); err != nil {
			return p.atKey(err, key)
		}
	}
	return nil
}

func (e *encoder) table(p *Plan, t *table) error {
	e.head(wireMap, len(t.entries))
	for i := range t.entries {
		e.key(p, t.entries[i].key)
		if err := e.value(p.elem, p.index(t.items.data, i)); err != nil {
			return p.atKey(err, t.entries[i].key)
		}
	}
	return nil
}
