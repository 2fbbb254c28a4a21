// Package buffer holds the reference-counted byte buffers that messages travel in.
// One buffer serves every recipient of a commit, and is reused once the last has let go.
package buffer

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	minShift = 7
	maxShift = 20 // larger buffers come from the cache in large.go
)

var pools [maxShift - minShift + 1]sync.Pool

// A Buffer is written by its only holder, and read-only once shared.
// Nothing may keep a slice of B past its Release: large buffers are unmapped.
type Buffer struct {
	B []byte

	refs     atomic.Int32
	home     []byte  // the pooled storage, which B leaves if it is appended past its capacity
	region   *region // set when home is large
	outgoing bool
	giveBack func() // set when B is borrowed
}

// Get returns an empty buffer with room for n bytes, and one reference.
func Get(n int) *Buffer { return get(n, false) }

func get(n int, outgoing bool) *Buffer {
	var b *Buffer
	if n > 1<<maxShift {
		r := getRegion(n, outgoing && borrowers.Load() > 0)
		b = &Buffer{home: r.mem, region: r}
	} else if b, _ = pools[class(n)].Get().(*Buffer); b == nil {
		b = &Buffer{home: make([]byte, 1<<(class(n)+minShift))}
	}
	b.B, b.outgoing = b.home[:0], false
	b.refs.Store(1)
	return b
}

// Copy returns a new buffer that holds p.
func Copy(p []byte) *Buffer {
	b := Get(len(p))
	b.B = Append(b.B, p)
	return b
}

func class(n int) int {
	return max(bits.Len(uint(max(n, 1)-1)), minShift) - minShift
}

// Grow makes room for n more bytes. Appending without it is correct, but allocates.
func (b *Buffer) Grow(n int) {
	if cap(b.B)-len(b.B) < n {
		b.grow(n)
	}
}

func (b *Buffer) grow(n int) { b.move(max(len(b.B)+n, 2*len(b.B))) }

// Shrink gives up room that is far more than b needs, before b is kept.
func (b *Buffer) Shrink() {
	if cap(b.B)/4 > max(len(b.B), 1<<minShift) {
		b.move(len(b.B))
	}
}

func (b *Buffer) move(size int) {
	next := get(size, b.outgoing)
	b.B = Append(next.B, b.B)
	b.home, next.home = next.home, b.home
	b.region, next.region = next.region, b.region
	next.Release()
}

// Write appends p. It never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.Grow(len(p))
	b.B = Append(b.B, p)
	return len(p), nil
}

// Len is the number of bytes held. A nil buffer is empty.
func (b *Buffer) Len() int { return len(b.Bytes()) }

// Bytes is B, or nil for a nil buffer.
func (b *Buffer) Bytes() []byte {
	if b == nil {
		return nil
	}
	return b.B
}

// Retain adds a reference and returns b, which may be nil.
func (b *Buffer) Retain() *Buffer {
	if b != nil {
		b.refs.Add(1)
	}
	return b
}

// Release drops a reference to b, which may be nil.
func (b *Buffer) Release() {
	if b == nil {
		return
	}
	switch refs := b.refs.Add(-1); {
	case refs < 0:
		panic("buffer: released twice")
	case refs > 0:
	case b.giveBack != nil:
		b.B = nil
		b.giveBack()
	case b.region != nil:
		r := b.region
		b.B, b.home, b.region = nil, nil, nil
		putRegion(r)
	case b.home != nil: // a zero Buffer has none, and passes that on when it grows
		b.B = nil
		pools[class(len(b.home))].Put(b)
	}
}

// A Slice is a part of a buffer, with a reference that keeps it valid.
type Slice struct {
	Data []byte
	Buf  *Buffer
}

// Whole turns the caller's reference to b into a Slice.
func Whole(b *Buffer) Slice { return Slice{b.Bytes(), b} }

// Retain adds a reference and returns s.
func (s Slice) Retain() Slice { return Slice{s.Data, s.Buf.Retain()} }

// Release drops the reference.
func (s Slice) Release() { s.Buf.Release() }
