package codec

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/collage/collage/internal/encoding/buffer"
)

// maxHead is the most that a token takes. Integers always take their shortest form,
// so that equal numbers and keys have equal bytes.
const maxHead = 9

func appendUint(b []byte, n uint64) []byte {
	switch {
	case n <= math.MaxInt8:
		return append(b, byte(n))
	case n <= math.MaxUint8:
		return append(b, msgpcode.Uint8, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(b, msgpcode.Uint16), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(b, msgpcode.Uint32), uint32(n))
	default:
		return binary.BigEndian.AppendUint64(append(b, msgpcode.Uint64), n)
	}
}

func appendInt(b []byte, n int64) []byte {
	switch {
	case n >= 0:
		return appendUint(b, uint64(n))
	case n >= -32:
		return append(b, byte(n))
	case n >= math.MinInt8:
		return append(b, msgpcode.Int8, byte(n))
	case n >= math.MinInt16:
		return binary.BigEndian.AppendUint16(append(b, msgpcode.Int16), uint16(n))
	case n >= math.MinInt32:
		return binary.BigEndian.AppendUint32(append(b, msgpcode.Int32), uint32(n))
	default:
		return binary.BigEndian.AppendUint64(append(b, msgpcode.Int64), uint64(n))
	}
}

// appendScalar appends a bool or number, given its bits and its size in memory.
func appendScalar(b []byte, k kind, size int, bits uint64) []byte {
	switch {
	case k == kindUint:
		return appendUint(b, bits)
	case k == kindInt:
		return appendInt(b, int64(signExtend(bits, size)))
	case k == kindBool:
		return append(b, msgpcode.False+byte(min(bits, 1)))
	case size == 4:
		return binary.BigEndian.AppendUint32(append(b, msgpcode.Float), uint32(bits))
	default:
		return binary.BigEndian.AppendUint64(append(b, msgpcode.Double), bits)
	}
}

// appendHead starts a string, bytes, extension, array or map of a length that fits 32 bits.
func appendHead(b []byte, k wireKind, n int) []byte {
	var code16 byte // the 8-bit form comes just before it, and the 32-bit form just after
	switch k {
	case wireString:
		if n < 32 {
			return append(b, msgpcode.FixedStrLow|byte(n))
		}
		code16 = msgpcode.Str16
	case wireArray:
		if n < 16 {
			return append(b, msgpcode.FixedArrayLow|byte(n))
		}
		code16 = msgpcode.Array16
	case wireMap:
		if n < 16 {
			return append(b, msgpcode.FixedMapLow|byte(n))
		}
		code16 = msgpcode.Map16
	case wireBinary:
		code16 = msgpcode.Bin16
	default:
		code16 = msgpcode.Ext16
	}
	switch {
	case n <= math.MaxUint8 && k < wireArray:
		return append(b, code16-1, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(b, code16), uint16(n))
	default:
		return binary.BigEndian.AppendUint32(append(b, code16+1), uint32(n))
	}
}

func appendString(b []byte, s string) []byte {
	return append(appendHead(b, wireString, len(s)), s...)
}

func checkLength(n uint64) error {
	if n > min(math.MaxUint32, math.MaxInt/2) {
		return refuse("a length of %d is more than one string, slice or map can have; split it", n)
	}
	return nil
}

// A writer appends MessagePack to a buffer. Slices of B don't outlive the next write.
type writer struct{ *buffer.Buffer }

func (w writer) verbatim(s string) {
	if len(s) <= min(buffer.Piece, cap(w.B)-len(w.B)) {
		w.B = append(w.B, s...)
		return
	}
	w.Grow(len(s))
	w.B = buffer.Append(w.B, bytesOf(s))
}

func (w writer) bytes(b []byte) {
	w.Grow(len(b))
	w.B = buffer.Append(w.B, b)
}

func (w writer) null() {
	w.Grow(1)
	w.B = append(w.B, msgpcode.Nil)
}

func (w writer) length(n int) {
	w.Grow(maxHead)
	w.B = appendUint(w.B, uint64(n))
}

func (w writer) head(k wireKind, n int) {
	w.Grow(maxHead)
	w.B = appendHead(w.B, k, n)
}

func (w writer) scalar(k kind, size int, bits uint64) {
	w.Grow(maxHead)
	w.B = appendScalar(w.B, k, size, bits)
}

// text writes a string or bytes.
func (w writer) text(k wireKind, s string) error {
	if err := checkLength(uint64(len(s))); err != nil {
		return err
	}
	w.Grow(maxHead + len(s))
	w.B = buffer.Append(appendHead(w.B, k, len(s)), bytesOf(s))
	return nil
}

// reference writes the number of a pointee, in the shortest of 1, 2, 4 or 8 bytes.
func (w writer) reference(number uint64) {
	w.Grow(10)
	switch {
	case number <= math.MaxUint8:
		w.B = append(w.B, msgpcode.FixExt1, extReference, byte(number))
	case number <= math.MaxUint16:
		w.B = binary.BigEndian.AppendUint16(append(w.B, msgpcode.FixExt2, extReference), uint16(number))
	case number <= math.MaxUint32:
		w.B = binary.BigEndian.AppendUint32(append(w.B, msgpcode.FixExt4, extReference), uint32(number))
	default:
		w.B = binary.BigEndian.AppendUint64(append(w.B, msgpcode.FixExt8, extReference), number)
	}
}

func (w writer) time(t time.Time) {
	w.Grow(15)
	sec, nsec := uint64(t.Unix()), uint64(t.Nanosecond())
	if sec>>34 == 0 {
		w.B = binary.BigEndian.AppendUint64(append(w.B, msgpcode.FixExt8, extTime), nsec<<34|sec)
		return
	}
	w.B = binary.BigEndian.AppendUint32(append(w.B, msgpcode.Ext8, 12, extTime), uint32(nsec))
	w.B = binary.BigEndian.AppendUint64(w.B, sec)
}

// tailRoom is spare room after bulk bytes, lest the small fields that follow move them again.
const tailRoom = 4096

// reserve makes room for n bytes of bulk data.
func (w writer) reserve(n int) { w.Grow(n + min(n/16, tailRoom)) }

// rawHead starts a raw value, and makes room for its size bytes of elements.
func (w writer) rawHead(desc string, size int) {
	w.reserve(maxHead + len(desc) + size)
	w.B = appendRawHead(w.B, desc, size)
}

func appendRawHead(b []byte, desc string, size int) []byte {
	if desc == byteDesc {
		return appendHead(b, wireBinary, size)
	}
	return append(append(appendHead(b, wireExt, len(desc)+size), extRaw), desc...)
}

// openShort is open for a difference of fewer than 16 items.
func (w writer) openShort(op byte) int {
	w.Grow(2)
	w.B = append(w.B, msgpcode.FixedArrayLow, op)
	return len(w.B) - 2
}

// open starts a difference whose length is not known yet, and returns where it is.
func (w writer) open(op byte) int {
	w.Grow(6)
	w.B = append(w.B, msgpcode.Array32, 0, 0, 0, 0, op)
	return len(w.B) - 6
}

// close sets the length of the difference at start, in the short form if little has to move.
func (w writer) close(start, items int) {
	if w.B[start] == msgpcode.FixedArrayLow {
		w.B[start] |= byte(items)
		return
	}
	if items < 16 && len(w.B)-start < 256 {
		w.B[start] = msgpcode.FixedArrayLow | byte(items)
		w.B = append(w.B[:start+1], w.B[start+5:]...)
		return
	}
	binary.BigEndian.PutUint32(w.B[start+1:], uint32(items))
}
