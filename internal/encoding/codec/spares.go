package codec

import (
	"math/bits"
	"sync"
	"unsafe"
)

// leastSpare is the size from which a slice of plain elements is worth reusing.
const leastSpare = 32 << 10

// sparePools holds memory without pointers, by the logarithm of its size. It is on Go's heap,
// so a slice that is wrongly kept shows other bytes, and crashes nothing.
var sparePools [bits.UintSize]sync.Pool

// Spares is the reused memory that a decoded value's large slices are in. The zero value is ready.
type Spares struct{ held []*[]uint64 }

// Decode is Plan.Decode for a value that is given up with Recycle.
func (s *Spares) Decode(p *Plan, data []byte, v unsafe.Pointer) error {
	r := Replica{plan: p, value: v, spares: s}
	return r.Snapshot(data)
}

func (s *Spares) take(size int) unsafe.Pointer {
	class := bits.Len(uint(size-1) / 8)
	words, _ := sparePools[class].Get().(*[]uint64)
	if words == nil {
		words = new(make([]uint64, 1<<class))
	}
	s.held = append(s.held, words)
	return unsafe.Pointer(&(*words)[0])
}

// Recycle lets later values have the memory.
func (s *Spares) Recycle() {
	for _, words := range s.held {
		sparePools[bits.Len(uint(len(*words)-1))].Put(words)
	}
	s.held = nil
}
