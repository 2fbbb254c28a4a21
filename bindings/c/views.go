package main

// #include "private.h"
import "C"

import (
	"runtime"
	"unsafe"

	"github.com/collage/collage/internal/encoding/codec"
)

// views keeps alive what C has been given pointers to. Asking twice for the same takes no more memory.
type views struct {
	pinner  runtime.Pinner
	pinned  map[*byte]bool
	blocks  []unsafe.Pointer
	texts   map[string]*C.char
	keys    map[string]*C.collage_key
	changes []C.collage_change
}

func (v *views) release() {
	v.pinner.Unpin()
	for _, block := range v.blocks {
		C.free(block)
	}
	v.pinned, v.blocks, v.texts, v.keys, v.changes = nil, nil, nil, nil, nil
}

// allocate returns n zero elements in C's memory, at an address that is not NULL.
func allocate[T any](v *views, n int) []T {
	size := max(n, 1) * int(unsafe.Sizeof(*new(T)))
	block := C.malloc(C.size_t(size))
	clear(unsafe.Slice((*byte)(block), size))
	v.blocks = append(v.blocks, block)
	return unsafe.Slice((*T)(block), max(n, 1))[:n]
}

func remember[K comparable, V any](m *map[K]V, key K, create func() V) V {
	found, ok := (*m)[key]
	if !ok {
		if *m == nil {
			*m = map[K]V{}
		}
		found = create()
		(*m)[key] = found
	}
	return found
}

func (v *views) text(s string) *C.char {
	return remember(&v.texts, s, func() *C.char {
		b := allocate[byte](v, len(s)+1)
		copy(b, s)
		return (*C.char)(unsafe.Pointer(&b[0]))
	})
}

func (v *views) array(a codec.Array) C.collage_array {
	c := C.collage_array{count: C.size_t(a.Len()), stride: C.size_t(a.Layout.Size()), layout: v.text(a.Layout.String())}
	if len(a.Data) > 0 {
		remember(&v.pinned, &a.Data[0], func() bool { v.pinner.Pin(&a.Data[0]); return true })
		c.data = unsafe.Pointer(&a.Data[0])
	}
	return c
}

// A pin is the view of one array.
type pin struct{ views }

func (*pin) kind() string { return "pin" }

func (p *pin) close() error {
	p.release()
	return nil
}

//export collage_pin_close
func collage_pin_close(h C.collage_pin) C.collage_status { return closeHandle[*pin](h.id) }
