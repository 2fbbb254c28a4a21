package codec

import (
	"reflect"
	"unsafe"
)

// A pointee counts as repeated once it has this size, and this many pointers to it.
const (
	repeatSize  = 16 << 10
	repeatCount = 4
)

// A Repeat is a large pointee that is sent once for each pointer to it. Its Type is nil if there is none.
type Repeat struct {
	Type        reflect.Type // of the pointer
	Size, Count int
}

// repeats finds the worst Repeat in one walk.
type repeats struct {
	counts map[visit]int
	worst  Repeat
}

func (r *repeats) note(p *Plan, pointee unsafe.Pointer, size int) {
	if size < repeatSize || p.live != nil {
		return
	}
	if r.counts == nil {
		r.counts = map[visit]int{}
	}
	key := visit{plan: p, target: pointee}
	r.counts[key]++
	if n := r.counts[key]; n >= repeatCount && int64(n)*int64(size) > int64(r.worst.Count)*int64(r.worst.Size) {
		r.worst = Repeat{p.typ, size, n}
	}
}

func (r *repeats) reset() {
	if len(r.counts) > 0 {
		clear(r.counts)
		r.worst = Repeat{}
	}
}
