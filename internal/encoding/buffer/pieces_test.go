package buffer

import (
	"bytes"
	"slices"
	"testing"
)

var sizes = []int{0, 1, Piece - 1, Piece, Piece + 1, 3 * Piece, 3*Piece + 7}

func TestPiecesAgreeWithTheBuiltins(t *testing.T) {
	for _, n := range sizes {
		want := pattern(n)
		got := Clone(want)
		if !bytes.Equal(got, want) || !Equal(got, want) || String(want) != string(want) {
			t.Fatalf("%d bytes: a copy differs", n)
		}
		for _, at := range sizes {
			if at < n {
				if got[at]++; Equal(got, want) || Equal(want[:at], want) {
					t.Errorf("%d bytes: Equal misses a difference at %d", n, at)
				}
				got[at]--
			}
			front := pattern(at)
			if joined := slices.Concat(front, want); !bytes.Equal(Append(front, want), joined) {
				t.Errorf("appending %d bytes to %d gives other bytes", n, at)
			}
		}
		if Clear(got); bytes.Count(got, []byte{0}) != n {
			t.Errorf("%d bytes: Clear leaves some", n)
		}
	}
}

func TestMoveAllowsOverlap(t *testing.T) {
	for _, shift := range sizes {
		for _, at := range [][2]int{{0, shift}, {shift, 0}} {
			want := make([]int32, 4*Piece)
			for i := range want {
				want[i] = int32(i)
			}
			got := Clone(want)
			if Move(got[at[0]:], got[at[1]:]) != copy(want[at[0]:], want[at[1]:]) || !slices.Equal(got, want) {
				t.Errorf("moving from %d to %d differs from copy", at[1], at[0])
			}
		}
	}
}

func TestPiecesAllocateNothing(t *testing.T) {
	src, dst := pattern(3*Piece), make([]byte, 3*Piece)
	if n := testing.AllocsPerRun(5, func() {
		Clear(dst)
		if !Equal(Append(Append(dst[:0], src[:5]), src[5:]), src) {
			t.Error("the bytes differ")
		}
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
