package object

import (
	"fmt"

	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/encoding/untyped"
)

// An Array is the memory of a slice of numbers or plain structs that was mapped into an `any`, as a GPU buffer takes it.
type Array struct {
	// Data has the elements, little-endian and without padding. It is the value's own memory, which a Sync writes to.
	Data []byte
	// Len is the number of elements, and Stride the bytes of one.
	Len, Stride int
	// Layout describes an element: "f32", "[3]u32" or "{Position [3]f32, Weight f64}".
	Layout string
}

// A Field is a run of numbers in each element of an [Array].
type Field struct {
	Type   string // "f32", "u16", "bool" and so on
	Count  int
	Offset int // in bytes, from the start of the element
}

// ArrayOf takes what an `any` holds for a slice or array of numbers or plain structs, and returns its memory. For
// anything else it reports false.
func ArrayOf(v any) (Array, bool) {
	a, ok := codec.ArrayOf(v)
	if !ok {
		return Array{}, false
	}
	return Array{a.Data, a.Len(), a.Layout.Size(), a.Layout.String()}, true
}

// Field finds a part of an element by its path, such as "Normal" or "Normal.X". All numbers in it must be of one type.
func (a Array) Field(path string) (Field, error) {
	layout, err := codec.ParseLayout(a.Layout)
	if err != nil {
		return Field{}, err
	}
	part, offset, err := untyped.FieldOf(layout, path)
	if err != nil {
		return Field{}, err
	}
	number, count := part.Numbers()
	if count == 0 {
		return Field{}, fmt.Errorf("%w: %.200v has numbers of several types", ErrType, part)
	}
	return Field{number, count, offset}, nil
}
