package rsp

import "math/bits"

const minRing = 4 << 10

// A ring holds a moving part of a stream, in no more memory than that part has needed.
type ring struct {
	buf    []byte // its length is a power of two
	origin int64  // a position that lies at buf[0]
	used   bool   // since the last trim
}

// reserve makes room for the positions from held.from up to to, and keeps those held.
func (r *ring) reserve(held span, to int64) {
	r.used = true
	if held.from == held.to {
		r.origin = held.from // the front of the buffer is the part in the cache
	}
	if need := to - held.from; need > int64(len(r.buf)) {
		buf := make([]byte, max(minRing, 1<<bits.Len64(uint64(need-1))))
		r.get(buf[:held.to-held.from], held.from)
		r.buf, r.origin = buf, held.from
	}
}

func (r *ring) index(at int64) int { return int((at - r.origin) & int64(len(r.buf)-1)) }

func (r *ring) put(p []byte, at int64) {
	n := copy(r.buf[r.index(at):], p)
	copy(r.buf, p[n:])
}

func (r *ring) get(p []byte, at int64) {
	if len(p) > 0 {
		n := copy(p, r.buf[r.index(at):])
		copy(p[n:], r.buf)
	}
}

// trim gives the memory back if it is empty and was not used since the last call.
func (r *ring) trim(empty bool) {
	if empty && !r.used {
		r.buf = nil
	}
	r.used = false
}
