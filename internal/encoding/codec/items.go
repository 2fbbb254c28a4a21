package codec

import (
	"reflect"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// makeItems allocates elements for an array or slice.
func (p *Plan) makeItems(n, capacity int) slice {
	if p.elem.plain && p.elem.size == 1 { // spares reflection's second allocation
		return slice{unsafe.Pointer(unsafe.SliceData(make([]byte, capacity))), n, capacity}
	}
	return slice{reflect.MakeSlice(p.sliceType, n, capacity).UnsafePointer(), n, capacity}
}

// wasteful reports that n elements of a size would keep far too large an array alive.
func wasteful(n, capacity, size int) bool { return n < capacity/4 && capacity*size > 1<<20 }

// copyItems copies n elements of an array or slice to memory that does not overlap them.
func (p *Plan) copyItems(dst, src unsafe.Pointer, n int) {
	if p.raw != nil && p.raw.dense {
		buffer.Move(bytesAt(dst, n*p.elem.size), bytesAt(src, n*p.elem.size))
		return
	}
	p.inPieces(dst, src, n, func(dst, src reflect.Value) { reflect.Copy(dst, src) })
}

// clearItems zeroes n elements of an array or slice.
func (p *Plan) clearItems(data unsafe.Pointer, n int) {
	if p.raw != nil && p.raw.dense {
		buffer.Clear(bytesAt(data, n*p.elem.size))
		return
	}
	p.inPieces(data, data, n, func(dst, _ reflect.Value) { dst.Clear() })
}

// inPieces calls f with slices of n elements that may hold pointers, a buffer.Piece at a time.
func (p *Plan) inPieces(dst, src unsafe.Pointer, n int, f func(dst, src reflect.Value)) {
	var to, from slice // moved along under their reflect.Values, as slicing those would allocate
	t := p.sliceType
	toValue, fromValue := reflect.NewAt(t, unsafe.Pointer(&to)).Elem(), reflect.NewAt(t, unsafe.Pointer(&from)).Elem()
	step := max(buffer.Piece/max(p.elem.size, 1), 1)
	for i := 0; i < n; i += step {
		size := min(step, n-i)
		to, from = slice{p.index(dst, i), size, size}, slice{p.index(src, i), size, size}
		f(toValue, fromValue)
	}
}

// resized returns a shadow's elements with another length. Those that it adds are zero.
func (p *Plan) resized(s slice, n int) slice {
	if s.data != nil && n <= s.cap && !wasteful(n, s.cap, p.elem.size) {
		if n < s.len {
			p.clearItems(p.index(s.data, n), s.len-n)
		}
		return slice{s.data, n, s.cap}
	}
	capacity := n
	if n > s.cap {
		capacity = max(n, s.cap+s.cap/4)
	}
	grown := p.makeItems(n, capacity)
	p.copyItems(grown.data, s.data, min(n, s.len))
	return grown
}

// assign copies one value.
func (p *Plan) assign(dst, src unsafe.Pointer) { p.at(dst).Set(p.at(src)) }
