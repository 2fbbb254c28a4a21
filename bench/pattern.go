package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"
)

// period is prime, so that no datagram, write or window that slips lands on equal bytes.
const period = 1_048_583

// The pattern is an endless stream that repeats random bytes. Making and checking it cost
// next to nothing, and no process has to hold all of it.
var twoPeriods = sync.OnceValue(func() []byte { return bytes.Repeat(random(period, 0), 2) })

// pattern returns n bytes from an offset, where n is at most period.
func pattern(offset int64, n int) []byte { return twoPeriods()[offset%period:][:n:n] }

func random(n int, seed byte) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(p) // never fails
	return p
}

func writePattern(w io.Writer, size int64) error {
	for at := int64(0); at < size; {
		n, err := w.Write(pattern(at, int(min(1<<20, size-at))))
		if err != nil {
			return err
		}
		at += int64(n)
	}
	return nil
}

// readPattern reads and checks the pattern's first size bytes.
func readPattern(r io.Reader, size int64) error {
	buf := make([]byte, 256<<10)
	for at := int64(0); at < size; {
		n, err := r.Read(buf[:min(int64(len(buf)), size-at)])
		if !bytes.Equal(buf[:n], pattern(at, n)) {
			return fmt.Errorf("the %d bytes from offset %d are wrong", n, at)
		}
		if at += int64(n); err != nil && at < size {
			return fmt.Errorf("after %d of %d bytes: %w", at, size, err)
		}
	}
	return nil
}

// now is the clock that all processes share, in nanoseconds.
func now() int64 { return time.Now().UnixNano() }

func megabytesPerSecond(bytes, nanoseconds int64) float64 {
	return 1e3 * float64(bytes) / float64(nanoseconds)
}

// stamp gives every byte of p a value that differs from the one for number-1.
func stamp(p []byte, number int) {
	for i := range p {
		p[i] = byte(number + i)
	}
}

func checkStamp(p []byte, number int) error {
	for i := range p {
		if p[i] != byte(number+i) {
			return fmt.Errorf("message %d: %w", number, errWrongBytes)
		}
	}
	return nil
}

var errWrongBytes = errors.New("its bytes are wrong")
