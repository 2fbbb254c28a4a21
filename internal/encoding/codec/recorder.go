package codec

import (
	"reflect"
	"strconv"
	"unsafe"
)

// An owner is the pointee that a path starts from. It is zero outside a graph.
type owner struct {
	number  uint64
	plan    *Plan
	address unsafe.Pointer
}

// A note is a change as the decoder saw it.
type note struct {
	owner
	kind   ChangeKind
	path   string
	ranges []Range // nil unless it is a plain array or slice
	length int     // of that
}

// A recorder follows where a decoder is, and notes what it changes. Without tracking it does nothing.
type recorder struct {
	tracking bool
	owner    owner
	path     []byte
	lastPath string
	notes    []note
	spare    []Range // that notes share, as most have one
	written  int     // elements of the last slice that was decoded whole
}

func (r *recorder) reset() {
	clear(r.notes)
	if r.notes = r.notes[:0]; cap(r.notes) > 1<<18 {
		r.notes = nil
	}
	r.tracking, r.owner, r.path = false, owner{}, r.path[:0]
}

// enter starts a step of the path, and returns the mark for leave.
func (r *recorder) enter() (mark int) {
	if mark = len(r.path); mark > 0 {
		r.path = append(r.path, '.')
	}
	return mark
}

func (r *recorder) leave(mark int) { r.path = r.path[:mark] }

func (r *recorder) enterField(f *field) (mark int) {
	if !r.tracking {
		return len(r.path)
	}
	mark = r.enter()
	r.path = append(r.path, f.goName...)
	return mark
}

func (r *recorder) enterIndex(i int) (mark int) {
	if !r.tracking {
		return len(r.path)
	}
	mark = r.enter()
	r.path = strconv.AppendInt(r.path, int64(i), 10)
	return mark
}

func (r *recorder) enterName(name string) (mark int) {
	if !r.tracking {
		return len(r.path)
	}
	mark = r.enter()
	r.path = appendName(r.path, name)
	return mark
}

func (r *recorder) enterKey(key reflect.Value) (mark int) {
	if !r.tracking {
		return len(r.path)
	}
	return r.enterName(spellKey(key))
}

func (r *recorder) note(kind ChangeKind) {
	if r.tracking {
		if string(r.path) != r.lastPath {
			r.lastPath = string(r.path)
		}
		r.notes = append(r.notes, note{owner: r.owner, kind: kind, path: r.lastPath})
	}
}

// noteRanges notes the elements that were written to a plain array or slice of a length.
func (r *recorder) noteRanges(ranges []Range, length int) {
	if r.tracking {
		r.note(Modified)
		n := &r.notes[len(r.notes)-1]
		if n.ranges, n.length = ranges, length; ranges == nil {
			n.ranges = []Range{}
		}
	}
}

// noteWhole notes that a value of p's type was just replaced.
func (r *recorder) noteWhole(p *Plan) {
	if !r.tracking {
		return
	}
	for p.kind == kindPointer && r.owner.plan == nil {
		p = p.elem
	}
	n := max(r.written, p.length)
	switch {
	case p.raw == nil || p.typ.Kind() != reflect.Slice && p.typ.Kind() != reflect.Array:
		r.note(Modified)
	case n == 0:
		r.noteRanges(nil, 0)
	default:
		r.noteRange(Range{0, n}, n)
	}
}

func (r *recorder) noteRange(written Range, length int) {
	if len(r.spare) == 0 {
		r.spare = make([]Range, 256)
	}
	r.spare[0] = written
	r.noteRanges(r.spare[:1:1], length)
	r.spare = r.spare[1:]
}

// asWhole notes one change for all that f does.
func (r *recorder) asWhole(f func() error) error {
	r.tracking = false
	err := f()
	r.tracking = true
	r.note(Modified)
	return err
}
