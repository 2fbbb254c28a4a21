package codec

import (
	"math"
	"reflect"
	"slices"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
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

// A Range is the elements from From up to, but not including, To.
type Range struct{ From, To int }

const gridShape, gridData = 0, 1 // the fields' indexes

func (p *Plan) watcherAt(v unsafe.Pointer) Watcher {
	return reflect.NewAt(p.watcher, unsafe.Add(v, p.roleOffset)).Interface().(Watcher)
}

// grid reads the fields of a watched value, which come whole or as differences.
func (d *decoder) grid(p *Plan, v unsafe.Pointer, pairs int, whole bool) error {
	private, start := d.private, len(d.journal)
	d.private = false // nothing may be written until the watcher has accepted it
	defer func() { d.private, d.filled = private, nil }()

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
			mark := len(d.journal)
			if err = d.gridField(shapeField.plan, unsafe.Pointer(&shape), whole); err == nil {
				d.runFrom(mark)
			}
		case i == gridData:
			d.filled = &ranges
			err = d.gridField(dataField.plan, dataField.in(v), whole)
			d.filled = nil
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
		d.forget(start)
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

func (d *decoder) gridField(p *Plan, v unsafe.Pointer, whole bool) error {
	switch {
	case whole:
		return d.value(p, v)
	case d.skipNil():
		d.zero(p, v)
		return nil
	}
	op, pairs, err := d.operation()
	switch {
	case err != nil:
		return err
	case op == opReplace:
		return d.value(p, v)
	case op != opRanges && op != opMergeRanges && d.filled != nil: // these writes may not pass through fill
		*d.filled = append(*d.filled, Range{0, math.MaxInt})
	}
	return d.edit(p, v, op, pairs)
}

// runFrom makes the journal's writes from start on now.
func (d *decoder) runFrom(start int) {
	for i := start; i < len(d.journal); i++ {
		d.journal[i].run()
	}
	d.forget(start)
}

// forget takes the writes from start on out of the journal.
func (d *decoder) forget(start int) {
	buffer.Clear(d.journal[start:])
	d.journal = d.journal[:start]
}

// lengthAfter is the length that the slice at v will have after the writes from start on.
func (d *decoder) lengthAfter(start int, v unsafe.Pointer) int {
	n := (*slice)(v).len
	for _, w := range d.journal[start:] {
		if w.op == writeSlice && w.dst == v {
			n = w.n
		}
	}
	return n
}
