package buffer

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"testing"
)

func pattern(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestGrowingKeepsTheBytes(t *testing.T) {
	want := pattern(5 << 20)
	b := Get(0)
	defer b.Release()
	for n := 1; b.Len() < len(want); n *= 3 {
		_, _ = b.Write(want[b.Len():min(b.Len()+n, len(want))])
	}
	if !bytes.Equal(b.B, want) {
		t.Fatal("the bytes differ")
	}
}

func TestStorageIsReusedOnlyAfterTheLastRelease(t *testing.T) {
	const size = 9 << 20
	b := Copy(pattern(size))
	first := &b.B[0]
	b.Retain().Release()
	other := Get(size)
	if &other.home[0] == first {
		t.Fatal("a buffer in use was handed out")
	}
	b.Release()
	if again := Get(size); &again.home[0] != first {
		t.Fatal("a released buffer was not reused")
	}
}

func TestAClaimedLengthAllocatesLittle(t *testing.T) {
	for name, read := range map[string]func(io.Reader, int) (*Buffer, error){"reserved": Read, "in parts": readInParts} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := read(bytes.NewReader([]byte("short")), 1<<30)
		runtime.ReadMemStats(&after)
		if grown := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || grown > maxAhead+1<<20 {
			t.Errorf("%s: %v, after allocating %d bytes", name, err, grown)
		}
		want := pattern(maxAhead + 100)
		b, err := read(bytes.NewReader(want), len(want))
		if err != nil || !bytes.Equal(b.B, want) {
			t.Errorf("%s: the bytes differ, or %v", name, err)
		}
		b.Release()
	}
}

func TestAZeroBufferThatGrowsLeavesThePoolSound(t *testing.T) {
	for range 100 { // the race detector's pools drop some
		var zero Buffer
		zero.Grow(1)
		if b := Get(1); cap(b.B) == 0 {
			t.Fatal("got a buffer without room")
		}
	}
}
