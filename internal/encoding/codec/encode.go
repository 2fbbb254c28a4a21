package codec

import (
	"math"
	"reflect"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// maxTrail bounds chains of pointers and interfaces, which add no depth on the wire.
const maxTrail = 4 * maxDepth

// An encoder writes values and differences.
type encoder struct {
	writer
	depth int
	trail []visit // the references that lead to the current value
	spans []span  // scratch space for the ranges of a raw value

	proposing bool // the output is a proposal
	boxed     bool // the current value is inside an `any`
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
	clear(e.trail)
	e.Buffer, e.depth, e.trail = nil, 0, e.trail[:0]
	e.proposing, e.boxed = false, false
	if cap(e.spans) > 1<<14 {
		e.spans = nil
	}
	encoders.Put(e)
}

// enter steps into the struct, group, array, slice, map or pointer at v. An error ends the whole
// walk, so only success has to be matched by leave.
func (e *encoder) enter(p *Plan, v unsafe.Pointer) error {
	if p.kind != kindPointer {
		e.depth++
	}
	if e.depth > maxDepth || len(e.trail) > maxTrail {
		return refuse("nested more than %d deep", maxDepth)
	}
	if p.watcher != nil {
		if err := p.watcherAt(v).Refresh(); err != nil {
			return refuse("%w", err)
		}
	}
	if p.kind.inPlace() {
		return nil
	}
	here := visit{plan: p, target: *(*unsafe.Pointer)(v)}
	if p.kind == kindSlice {
		here.length = (*slice)(v).len
	}
	if slices.Contains(e.trail, here) {
		return refuse("a cycle: the value contains itself")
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
	return p.kind >= kindSlice && p.kind <= kindPointer && *(*unsafe.Pointer)(v) == nil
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
	case p.kind == kindAny:
		return e.dynamic(*(*any)(v))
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

func (e *encoder) composite(p *Plan, v unsafe.Pointer) error {
	err := e.enter(p, v)
	if err != nil {
		return err
	}
	switch p.kind {
	case kindStruct:
		err = e.structure(p, v)
	case kindGroup:
		err = e.group(p.groupAt(v).members)
	case kindMap:
		err = e.mapping(p, v)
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

func (e *encoder) mapping(p *Plan, v unsafe.Pointer) error {
	e.head(wireMap, p.at(v).Len())
	return e.entries(p, v, func(_ int, elem unsafe.Pointer) error { return e.value(p.elem, elem) })
}

// entries writes each key of the map at v, and then calls f with where the key starts.
func (e *encoder) entries(p *Plan, v unsafe.Pointer, f func(keyStart int, elem unsafe.Pointer) error) error {
	m := p.at(v)
	if m.Len() == 0 {
		return nil
	}
	key, keyPtr := p.key.alloc()
	elem, elemPtr := p.elem.alloc()
	seen := map[string]bool{}
	var iter reflect.MapIter
	for iter.Reset(m); iter.Next(); {
		key.SetIterKey(&iter)
		elem.SetIterValue(&iter)
		start := len(e.B)
		if err := e.value(p.key, keyPtr); err != nil {
			return at(err, "[key]")
		}
		end := len(e.B)
		if !p.key.simpleKey() {
			if !key.Equal(key) {
				return refuse("a key holds NaN, so it can never be found again")
			}
			if seen[string(e.B[start:])] {
				return atKey(refuse("two keys have the same encoding"), e.B[start:])
			}
			seen[string(e.B[start:])] = true
		}
		if err := f(start, elemPtr); err != nil {
			return atKey(err, e.B[start:end])
		}
	}
	return nil
}

func (e *encoder) dynamic(x any) error {
	switch x := x.(type) {
	case nil:
		e.null()
	case string:
		return e.text(wireString, x)
	case float64:
		e.scalar(kindFloat, 8, math.Float64bits(x))
	case int64:
		e.scalar(kindInt, 8, uint64(x))
	default:
		p, v, err := unbox(x)
		if err != nil {
			return err
		}
		return e.value(p, v)
	}
	return nil
}

// unbox returns the plan for what x holds, and an addressable, shallow copy of it.
func unbox(x any) (*Plan, unsafe.Pointer, error) {
	p, err := For(reflect.TypeOf(x))
	if err != nil {
		return nil, nil, refuse("holds a %T: %w", x, err)
	}
	tmp, v := p.alloc()
	tmp.Set(reflect.ValueOf(x))
	return p, v, nil
}
