package buffer

import (
	"slices"
	"unsafe"
)

// Piece is the most bytes that are copied, cleared or compared in one go. The runtime can't
// preempt such a call, so a collection waits for it, and with it every other goroutine.
// Go copies this much or more past the caches, which is a third faster for a long copy.
const Piece = 2 << 20

// Each piece is a call that is not inlined: its stack check is where a goroutine gives way.
// A signal alone would nearly always find it inside the runtime's assembly.

//go:noinline
func movePiece[T any](dst, src []T) { copy(dst, src) }

//go:noinline
func clearPiece[T any](s []T) { clear(s) }

//go:noinline
func equalPiece(a, b []byte) bool { return string(a) == string(b) }

// perPiece is how many values of type T make a piece.
func perPiece[T any]() int {
	var v *T
	return max(Piece/max(int(unsafe.Sizeof(*v)), 1), 1)
}

// Move is copy in pieces.
func Move[T any](dst, src []T) int {
	n, step := min(len(dst), len(src)), perPiece[T]()
	if n <= step {
		return copy(dst, src)
	}
	to, from := uintptr(unsafe.Pointer(&dst[0])), uintptr(unsafe.Pointer(&src[0]))
	backwards := to > from && to-from < uintptr(n)*unsafe.Sizeof(src[0])
	for done := 0; done < n; {
		at, size := done, min(step, n-done)
		if done += size; backwards {
			at = n - done
		}
		movePiece(dst[at:at+size], src[at:at+size])
	}
	return n
}

// Fresh takes memory that was just allocated and is about to be filled, and makes a large one cheaper to touch.
func Fresh(b []byte) {
	if skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(b))) & (granule - 1)); len(b)-skip >= granule {
		adviseHuge(b[skip:][:(len(b)-skip)/granule*granule])
	}
}

// Clear is clear in pieces.
func Clear[T any](s []T) {
	for step := perPiece[T](); len(s) > step; s = s[step:] {
		clearPiece(s[:step])
	}
	clear(s)
}

// Equal is bytes.Equal in pieces.
func Equal(a, b []byte) bool {
	if len(a) <= Piece {
		return string(a) == string(b)
	}
	return equalLong(a, b)
}

func equalLong(a, b []byte) bool {
	if len(a) != len(b) {
		return false
	}
	for ; len(a) > Piece; a, b = a[Piece:], b[Piece:] {
		if !equalPiece(a[:Piece], b[:Piece]) {
			return false
		}
	}
	return string(a) == string(b)
}

// Reserve is slices.Grow in pieces.
func Reserve[T any](s []T, n int) []T {
	if n <= cap(s)-len(s) {
		return s
	}
	if len(s)+n <= perPiece[T]() {
		return slices.Grow(s, n)
	}
	grown := make([]T, len(s), max(len(s)+n, cap(s)+cap(s)/4)) // which the runtime clears in pieces
	Move(grown, s)
	return grown
}

// Append is append in pieces, also where dst has to grow.
func Append(dst, src []byte) []byte {
	if len(dst)+len(src) <= Piece {
		return append(dst, src...)
	}
	return appendLong(dst, src)
}

func appendLong(dst, src []byte) []byte {
	if len(src) <= min(Piece, cap(dst)-len(dst)) {
		return append(dst, src...)
	}
	at := len(dst)
	dst = Reserve(dst, len(src))[:at+len(src)]
	Move(dst[at:], src)
	return dst
}

// Clone is slices.Clone in pieces.
func Clone[T any](s []T) []T {
	if len(s) <= perPiece[T]() {
		return slices.Clone(s)
	}
	c := make([]T, len(s))
	Move(c, s)
	return c
}

// String is string(b) in pieces.
func String(b []byte) string {
	if len(b) <= Piece {
		return string(b)
	}
	return unsafe.String(&Clone(b)[0], len(b))
}
