package codec

import (
	"time"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

type writeOp uint8

const (
	writeBits    writeOp = iota // n bytes of bits
	writeBytes                  // n bytes from src
	writeString                 // n bytes at src
	writeSlice                  // n elements at src, with capacity bits
	writePointer                // src; also a map
	writeTime                   // bits seconds and n nanoseconds
	writeCall
)

type write struct {
	op       writeOp
	dst, src unsafe.Pointer
	bits     uint64
	n        int
	call     func()
}

func (w *write) run() {
	switch w.op {
	case writeBits:
		store(w.dst, w.n, w.bits)
	case writeBytes:
		if dst, src := bytesAt(w.dst, w.n), bytesAt(w.src, w.n); w.n <= buffer.Piece {
			copy(dst, src) // spares a short one the call
		} else {
			buffer.Move(dst, src)
		}
	case writeString:
		*(*string)(w.dst) = unsafe.String((*byte)(w.src), w.n)
	case writeSlice:
		*(*slice)(w.dst) = slice{w.src, w.n, int(w.bits)}
	case writePointer:
		*(*unsafe.Pointer)(w.dst) = w.src
	case writeTime:
		*(*time.Time)(w.dst) = time.Unix(int64(w.bits), int64(w.n)).UTC()
	case writeCall:
		w.call()
	}
}

// A journal is writes that can't fail, to be made once all else has succeeded.
type journal struct {
	writes  []write
	private bool // the destination is new memory, which may be written at once
}

func (j *journal) do(w write) {
	if j.private || len(j.writes) == cap(j.writes) {
		j.runOrGrow(w)
		return
	}
	j.writes = append(j.writes, w)
}

// runOrGrow is apart so that do is inlined.
func (j *journal) runOrGrow(w write) {
	if j.private {
		w.run()
		return
	}
	j.writes = append(buffer.Reserve(j.writes, 1), w)
}

func (j *journal) later(f func()) { j.do(write{op: writeCall, call: f}) }

func (j *journal) setSlice(v unsafe.Pointer, s slice) {
	j.do(write{op: writeSlice, dst: v, src: s.data, n: s.len, bits: uint64(s.cap)})
}

func (j *journal) setString(v unsafe.Pointer, s string) {
	j.do(write{op: writeString, dst: v, src: unsafe.Pointer(unsafe.StringData(s)), n: len(s)})
}

func (j *journal) setPointer(v, to unsafe.Pointer) { j.do(write{op: writePointer, dst: v, src: to}) }

func (j *journal) setBytes(dst, src []byte) {
	switch n := len(j.writes); {
	case len(src) == 0:
	case !j.private && n < cap(j.writes): // filled in place, as the commonest write; what lies past the length is zero
		j.writes = j.writes[:n+1]
		w := &j.writes[n]
		w.op, w.dst, w.src, w.n = writeBytes, unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[0]), len(src)
	default:
		j.do(write{op: writeBytes, dst: unsafe.Pointer(&dst[0]), src: unsafe.Pointer(&src[0]), n: len(src)})
	}
}

// runFrom makes the writes from start on now.
func (j *journal) runFrom(start int) {
	for i := start; i < len(j.writes); i++ {
		j.writes[i].run()
	}
	j.truncate(start)
}

// truncate takes the writes from start on out.
func (j *journal) truncate(start int) {
	buffer.Clear(j.writes[start:])
	j.writes = j.writes[:start]
}

// discard empties a journal that goes back to a pool.
func (j *journal) discard() {
	if j.truncate(0); cap(j.writes) > 1<<20 {
		j.writes = nil
	}
}
