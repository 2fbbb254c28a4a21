package codec

import (
	"reflect"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// An entryPatch is the difference of a map as it is read.
type entryPatch struct {
	plan      *Plan
	m         reflect.Value
	keys      reflect.Value // a slice with one for each pair
	gone, set []int
	elems     []unsafe.Pointer // for the keys that are set; complete once the journal has run so far
	seen      map[any]bool
}

func (d *decoder) patchEntries(p *Plan, v unsafe.Pointer, pairs int) error {
	if err := d.spend(pairs, p.key.size); err != nil {
		return err
	}
	e := &entryPatch{plan: p, m: p.at(v), keys: reflect.MakeSlice(reflect.SliceOf(p.key.typ), pairs, pairs)}
	for i := range pairs {
		key := e.keys.Index(i)
		at, borrowed := unsafe.Add(e.keys.UnsafePointer(), i*p.key.size), p.key.kind == kindString && !p.key.text && d.peek().kind == wireString
		var encoded []byte
		var err error
		if borrowed { // from the message, and copied if the map keeps it
			encoded = d.skip()
			text, _ := (&reader{encoded}).str()
			*(*string)(at) = view(text)
		} else {
			encoded, err = d.key(p.key, key, at)
		}
		if err != nil {
			return err
		}
		mark := d.enterKey(key)
		switch {
		case d.skipNil():
			if e.gone = append(e.gone, i); d.tracking && e.m.MapIndex(key).IsValid() {
				d.note(Removed)
			}
		case !borrowed && pairs > 1 && e.repeats(key): // a conversion can make two keys one
			err = misfit("two keys are the same as %v", p.key.typ)
		default:
			err = d.patchEntry(e, i, key)
		}
		if err != nil {
			return atKey(err, encoded)
		}
		d.leave(mark)
	}
	d.later(e.apply)
	return nil
}

func (e *entryPatch) repeats(key reflect.Value) bool {
	if e.seen == nil {
		e.seen = make(map[any]bool, e.keys.Len())
	}
	n := len(e.seen)
	e.seen[key.Interface()] = true
	return len(e.seen) == n
}

// apply deletes first: 0.0 and -0.0 are two keys on the wire, and one in Go.
func (e *entryPatch) apply() {
	for _, i := range e.gone {
		e.m.SetMapIndex(e.keys.Index(i), reflect.Value{})
	}
	if e.m.IsNil() && len(e.set) > 0 {
		e.m.Set(reflect.MakeMap(e.plan.typ))
	}
	for n, i := range e.set {
		e.m.SetMapIndex(e.keys.Index(i), e.plan.elem.at(e.elems[n]))
	}
}

func (d *decoder) patchEntry(e *entryPatch, i int, key reflect.Value) error {
	p := e.plan.elem
	op, pairs, err := d.operation()
	if err != nil {
		return err
	}
	var old reflect.Value
	if op != opReplace || d.tracking {
		old = e.m.MapIndex(key)
	}
	switch {
	case old.IsValid() && p.kind == kindPointer && op != opReplace && op <= opMergeRanges && !old.IsNil():
		return d.edit(p.elem, old.UnsafePointer(), op, pairs) // the map stays as it is
	case op == opReplace, op == opCreate && !old.IsValid():
		err = d.spend(1, p.size)
	case old.IsValid():
	case d.merging:
		err = errGone()
	default:
		err = diverged("the key is missing")
	}
	if err != nil {
		return err
	}
	if key.Kind() == reflect.String {
		key.SetString(buffer.String(bytesOf(key.String())))
	}
	elem, v := p.alloc()
	e.set, e.elems = append(e.set, i), append(e.elems, v)
	if op != opReplace {
		if old.IsValid() {
			elem.Set(old)
		}
		return d.edit(p, v, op, pairs)
	}
	d.written = 0
	if err = d.fresh(p, v); old.IsValid() {
		d.noteWhole(p)
	} else {
		d.note(Added)
	}
	return err
}
