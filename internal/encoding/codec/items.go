package codec

import (
	"reflect"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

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
	t := reflect.SliceOf(p.elem.typ)
	toValue, fromValue := reflect.NewAt(t, unsafe.Pointer(&to)).Elem(), reflect.NewAt(t, unsafe.Pointer(&from)).Elem()
	step := max(buffer.Piece/max(p.elem.size, 1), 1)
	for i := 0; i < n; i += step {
		size := min(step, n-i)
		to, from = slice{p.index(dst, i), size, size}, slice{p.index(src, i), size, size}
		f(toValue, fromValue)
	}
}
