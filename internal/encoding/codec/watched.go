package codec

import (
	"math"
	"reflect"
	"slices"
	"unsafe"
)

// A Watcher is an array of many dimensions that has a second copy somewhere, as on a GPU.
//
// It is a struct with a field of roleGrid. A struct that has it as its field of roleWatcher is
// encoded as that Grid alone, and is decoded in place, even behind a pointer.
type Watcher interface {
	// Refresh makes the Grid current, before it is read.
	Refresh() error
	// Accept may refuse the shape and the length that the Grid is about to get.
	Accept(shape []int, length int) error
	// Written follows a change, with ranges that cover what it wrote, unless Data has moved.
	Written(ranges []Range)
}

// A Grid is what travels of a Watcher.
type Grid[T any] struct {
	Shape []int
	Data  []T
}

const gridShape, gridData = 0, 1 // the fields' indexes

func (p *Plan) watcherAt(v unsafe.Pointer) Watcher {
	return reflect.NewAt(p.watcher, unsafe.Add(v, p.roleOffset)).Interface().(Watcher)
}

// grid reads the fields of a watched value, which come whole or as differences.
func (d *decoder) grid(p *Plan, v unsafe.Pointer, pairs int, whole bool) error {
	private, reuse, start := d.private, d.reuse, len(d.writes)
	d.private, d.reuse = false, true // nothing may be written until the watcher has accepted it, and its memory is its own
	defer func() { d.private, d.reuse = private, reuse }()

	shapeField, dataField := &p.fields[gridShape], &p.fields[gridData]
	var shape []int
	if !whole {
		shape = slices.Clone(*(*[]int)(shapeField.in(v)))
	}
	var ranges []Range
	var seen fieldSet
	for range pairs {
		i, err := d.field(p, 0, &seen)
		switch {
		case err != nil:
			return err
		case i == gridShape:
			mark := len(d.writes)
			if _, err = d.gridField(shapeField, unsafe.Pointer(&shape), whole); err == nil {
				d.runFrom(mark)
			}
		case i == gridData:
			ranges, err = d.gridField(dataField, dataField.in(v), whole)
		}
		if err != nil {
			return atField(err, &p.fields[i])
		}
	}
	if whole && !seen.has(gridData) {
		d.zero(dataField.plan, dataField.in(v))
	}
	watcher := p.watcherAt(v)
	if err := watcher.Accept(shape, d.lengthAfter(start, dataField.in(v))); err != nil {
		d.truncate(start)
		return misfit("%w", err)
	}
	d.later(func() {
		*(*[]int)(shapeField.in(v)) = shape
		watcher.Written(ranges)
	})
	if private {
		d.runFrom(start)
	}
	return nil
}

// gridField returns what it writes, as a replica's changes give it.
func (d *decoder) gridField(f *field, v unsafe.Pointer, whole bool) (written []Range, err error) {
	if whole {
		return []Range{{0, math.MaxInt}}, d.value(f.plan, v)
	}
	tracking, first := d.tracking, len(d.notes)
	d.tracking = true
	err = d.patchField(nil, f, v)
	for _, n := range d.notes[first:] {
		if written = append(written, n.ranges...); n.ranges == nil {
			written = append(written, Range{0, math.MaxInt})
		}
	}
	if d.tracking = tracking; !tracking {
		d.notes = d.notes[:first]
	}
	return written, err
}

// lengthAfter is the length that the slice at v will have after the writes from start on.
func (d *decoder) lengthAfter(start int, v unsafe.Pointer) int {
	n := (*slice)(v).len
	for _, w := range d.writes[start:] {
		if w.op == writeSlice && w.dst == v {
			n = w.n
		}
	}
	return n
}
