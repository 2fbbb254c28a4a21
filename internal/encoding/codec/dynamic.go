package codec

import (
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// untyped decodes into one of the types that stand in for the sender's.
func (d *decoder) untyped(p *Plan, v unsafe.Pointer) error {
	if p.kind == kindOpaque {
		o := Opaque(buffer.String(d.skip()))
		d.later(func() { *(*Opaque)(v) = o })
		return nil
	}
	t := d.peek()
	x, err := d.dynamic()
	if err != nil {
		return err
	}
	r, ok := x.(Records)
	if !ok {
		return mismatch(t, p)
	}
	d.later(func() { *(*Records)(v) = r })
	return nil
}

// dynamic decodes the next value without a Go type to go by.
func (d *decoder) dynamic() (any, error) {
	start := d.reader
	switch t := d.next(); {
	case t.kind < wireString:
		return t.scalar(), nil
	case t.kind == wireString:
		return buffer.String(d.take(t.n)), nil
	case t.kind == wireExt && d.b[0] == extTime:
		sec, nsec, err := parseTime(d.take(t.n)[1:])
		return time.Unix(sec, nsec).UTC(), err
	case d.inKey || t.kind == wireExt && d.b[0] != extRaw:
		d.reader = start
		return Opaque(buffer.String(d.skip())), nil
	case t.kind == wireArray:
		return d.dynamicList(int(t.n))
	case t.kind == wireMap:
		rest := d.reader
		d.reader = start
		if typed, ok, err := d.tagged(anyPlan); err != nil {
			return nil, err
		} else if ok {
			return typed.Interface(), nil
		}
		d.reader = rest
		return d.dynamicMap(int(t.n))
	default:
		return d.dynamicRaw(t)
	}
}

func (d *decoder) dynamicList(n int) (any, error) {
	list := make([]any, n)
	for i := range list {
		var err error
		if list[i], err = d.dynamic(); err != nil {
			return nil, atIndex(err, i)
		}
	}
	return list, nil
}

func (d *decoder) dynamicMap(n int) (any, error) {
	byName := make(map[string]any, n)
	var byKey map[any]any // takes over at the first key that is no string
	for i := range n {
		start := d.reader
		d.inKey = true
		key, err := d.dynamic()
		d.inKey = false
		if err != nil {
			return nil, at(err, "[key]")
		}
		elem, err := d.dynamic()
		if err != nil {
			return nil, atKey(err, start.skip())
		}
		if name, ok := key.(string); ok && byKey == nil {
			byName[name] = elem
		} else {
			if byKey == nil {
				byKey, byName = WithAnyKeys(byName), nil
			}
			byKey[key] = elem
			if _, ok := byKey[key]; !ok {
				return nil, atKey(misfit("not usable as a key"), start.skip())
			}
		}
		if len(byName)+len(byKey) <= i {
			return nil, atKey(corrupt("the key comes twice"), start.skip())
		}
	}
	if byKey != nil {
		return byKey, nil
	}
	return byName, nil
}

// WithAnyKeys copies a map into one that can take other keys than strings.
func WithAnyKeys(m map[string]any) map[any]any {
	wide := make(map[any]any, len(m))
	for k, v := range m {
		wide[k] = v
	}
	return wide
}

// withStringKeys undoes WithAnyKeys once only strings are left as keys, so that patching agrees with decoding.
func withStringKeys(x any) any {
	wide, ok := x.(map[any]any)
	if !ok {
		return x
	}
	for k := range wide {
		if _, ok := k.(string); !ok {
			return x
		}
	}
	m := make(map[string]any, len(wide))
	for k, v := range wide {
		m[k.(string)] = v
	}
	return m
}

func (d *decoder) dynamicRaw(t token) (any, error) {
	desc, data, err := d.rawParts(t)
	if err != nil {
		return nil, err
	}
	s, err := parseShape([]byte(desc))
	if err != nil {
		return nil, err
	}
	if s.slice == nil {
		n, err := wholeElements(len(data), s.size)
		if err == nil {
			err = d.charge(n, s.expanded) // for whoever prints them
		}
		if err != nil {
			return nil, err
		}
		return Records{strings.Clone(desc), s.size, buffer.Clone(data)}, nil
	}
	p, err := For(s.slice)
	if err != nil {
		return nil, err
	}
	list, v := p.alloc()
	was := d.private
	d.private = true
	err = d.rawInto(p, v, desc, data)
	d.private = was
	return list.Interface(), err
}

func (r reader) stringKeys(pairs int) bool {
	for range pairs {
		if _, ok := r.str(); !ok {
			return false
		}
		r.skip()
	}
	return true
}

func (d *decoder) patchRecords(r *Records, op, pairs int) error {
	if view(d.skip()) != r.desc {
		return diverged("the elements are of another type")
	}
	p, err := For(reflect.TypeFor[[]byte]())
	if err != nil {
		return err
	}
	return d.ranges(p, unsafe.Pointer(&r.data), op, pairs, source{size: 1}, r.size)
}
