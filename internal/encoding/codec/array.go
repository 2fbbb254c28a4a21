package codec

import (
	"fmt"
	"math"
	"reflect"
	"unsafe"
)

// An Array is a raw value's elements as they are sent: with fields in order, and no padding.
type Array struct {
	Layout Layout
	Data   []byte
}

// ArrayOf returns the memory of what an `any` holds for a raw value.
func ArrayOf(v any) (Array, bool) {
	if r, ok := v.(Records); ok {
		s, err := parseShape([]byte(r.desc))
		return Array{Layout{s}, r.data}, err == nil
	}
	if list := reflect.ValueOf(v); list.Kind() == reflect.Slice {
		for _, s := range numberShapes {
			if s.slice == list.Type() {
				return Array{Layout{s}, bytesAt(list.UnsafePointer(), list.Len()*s.size)}, true
			}
		}
	}
	return Array{}, false
}

// NewArray returns what an `any` holds for so many elements that are zero, and their memory.
func NewArray(l Layout, n int) (v any, data []byte, err error) {
	if n < 0 || n > math.MaxInt32 && l.size > 1 || checkLength(uint64(n)*uint64(l.size)+uint64(len(l.desc))) != nil {
		return nil, nil, fmt.Errorf("%d elements of %d bytes are more than one array can have", uint(n), l.size)
	}
	if l.slice == nil {
		data = make([]byte, n*l.size)
		return Records{l.desc, l.size, data}, data, nil
	}
	list := reflect.MakeSlice(l.slice, n, n)
	return list.Interface(), bytesAt(list.UnsafePointer(), n*l.size), nil
}

// Len is the number of elements.
func (a Array) Len() int { return len(a.Data) / a.Layout.size }

// A Layout is the type of an Array's elements, or of a part of one.
type Layout struct{ *shape }

// Size is in bytes.
func (l Layout) Size() int { return l.size }

// Equal reports whether the names, types and order of all fields are the same.
func (l Layout) Equal(other Layout) bool { return l.desc == other.desc }

// Elem returns the layout of an array's elements, and false for anything else.
func (l Layout) Elem() (Layout, bool) {
	if l.kind != kindArray {
		return Layout{}, false
	}
	return Layout{l.parts[0]}, true
}

// A Field is a part of a Layout.
type Field struct {
	Name   string
	Layout Layout
	Offset int
}

// Fields lists those of a struct. Anything else has none.
func (l Layout) Fields() (fields []Field) {
	offset := 0
	for i, key := range l.keys {
		name, _ := (&reader{bytesOf(key)}).str()
		fields, offset = append(fields, Field{string(name), Layout{l.parts[i]}, offset}), offset+l.parts[i].size
	}
	return fields
}

// Numbers returns the type, such as "f32", and the count of the numbers in l. If their types differ, the count is 0.
func (l Layout) Numbers() (name string, count int) {
	if l.kind.scalar() {
		return l.desc[1:], 1
	}
	for _, part := range l.parts {
		partName, n := Layout{part}.Numbers()
		if n == 0 || count > 0 && partName != name {
			return "", 0
		}
		name, count = partName, count+n
	}
	return name, count * max(l.length, 1)
}

// Load returns the number or bool at the start of data, as an `any` holds it.
func (l Layout) Load(data []byte) any {
	return (&reader{appendScalar(nil, l.kind, l.size, l.bits(data))}).next().scalar()
}

// Store writes a number or bool to the start of data, if it fits as it would fit a replica's field.
func (l Layout) Store(data []byte, x any) error {
	if l.slice == nil {
		return misfit("got %T, want %v", x, l)
	}
	number := reflect.New(l.slice.Elem())
	err := Transcode(number.Interface(), &x)
	if err == nil {
		copy(data, unsafe.Slice((*byte)(number.UnsafePointer()), l.size))
	}
	return err
}
