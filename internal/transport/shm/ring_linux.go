package shm

import (
	"errors"
	"sync/atomic"
	"unsafe"
)

// ErrDamaged ends a connection whose peer has written an index that can't be true.
var ErrDamaged = errors.New("the peer has damaged the shared memory")

// A word has two cache lines to itself, as processors fetch them in pairs.
type word struct {
	atomic.Uint32
	_ [124]byte
}

// A header is the shared state of one ring. Indexes count bytes, and wrap.
type header struct {
	head, tail                 word // written up to, and read up to
	readerSleeps, writerSleeps word // whoever clears one wakes that side
	readerClosed               word
}

const headerSize = 4096 // of both rings

// A ring is one side's view. It keeps its own index to itself, and checks the other's each time that it reads it.
type ring struct {
	*header
	data []byte        // its length is a power of two
	own  atomic.Uint32 // the head if it writes, and else the tail
	tail uint32        // the last that a writer has seen
}

// init makes r the first or the second ring of memory.
func (r *ring) init(memory []byte, second int) {
	size := (len(memory) - headerSize) / 2
	r.header = (*header)(unsafe.Pointer(&memory[second*headerSize/2]))
	r.data = memory[headerSize+second*size:][:size:size]
}

func (r *ring) size() uint32 { return uint32(len(r.data)) }

// pending is for the reader, and may be called at any time.
func (r *ring) pending() bool { return r.head.Load() != r.own.Load() }

// piece bounds what is copied before the other side is told, so that the two copy at the same time.
const piece = 64 << 10

func (r *ring) read(p []byte) (int, error) {
	tail := r.own.Load()
	held := r.head.Load() - tail
	if held > r.size() {
		return 0, ErrDamaged
	}
	if p = p[:min(len(p), int(held), piece)]; len(p) == 0 {
		return 0, nil
	}
	acquire()
	if n := copy(p, r.data[tail&(r.size()-1):]); n < len(p) {
		copy(p[n:], r.data)
	}
	r.own.Store(tail + uint32(len(p)))
	r.header.tail.Store(tail + uint32(len(p)))
	return len(p), nil
}

func (r *ring) write(p []byte) (int, error) {
	head := r.own.Load()
	if p = p[:min(len(p), piece)]; int(r.size()-(head-r.tail)) < len(p) { // else the reader's cache line stays with it
		tail := r.header.tail.Load()
		if head-tail > r.size() {
			return 0, ErrDamaged
		}
		r.tail = tail
	}
	if p = p[:min(len(p), int(r.size()-(head-r.tail)))]; len(p) == 0 {
		return 0, nil
	}
	if n := copy(r.data[head&(r.size()-1):], p); n < len(p) {
		copy(r.data, p[n:])
	}
	release()
	r.own.Store(head + uint32(len(p)))
	r.head.Store(head + uint32(len(p)))
	return len(p), nil
}

// awoken reports whether the caller has to wake the side that has set w.
func (w *word) awoken() bool { return w.Load() != 0 && w.Swap(0) != 0 }
