package blob

import (
	"fmt"
	"math"
	"slices"
	"unsafe"
)

// Float is the types of a blob's values.
type Float interface{ float32 | float64 }

const (
	maxAxes  = 32
	maxCount = min(math.MaxInt32, math.MaxInt/8) // so that an index fits a kernel's int, and a size Go's
)

// countOf is the number of values in a shape. Without axes there are none.
func countOf(shape []int) (int, error) {
	switch {
	case len(shape) > maxAxes:
		return 0, fmt.Errorf("%w: %d axes are more than %d", ErrShape, len(shape), maxAxes)
	case len(shape) > 0 && slices.Min(shape) < 0:
		return 0, fmt.Errorf("%w: %v has a negative axis", ErrShape, shape)
	case len(shape) == 0 || slices.Contains(shape, 0):
		return 0, nil
	}
	count := 1
	for _, n := range shape {
		if n > maxCount/count {
			return 0, fmt.Errorf("%w: %v has more than %d values", ErrShape, shape, maxCount)
		}
		count *= n
	}
	return count, nil
}

// checkCount reports whether a shape has exactly n values.
func checkCount(shape []int, n int) error {
	count, err := countOf(shape)
	if err == nil && count != n {
		err = fmt.Errorf("%w: %v needs %d values, not %d", ErrShape, shape, count, n)
	}
	return err
}

func sizeOf[T Float]() int { return int(unsafe.Sizeof(T(0))) }

func asBytes[T Float](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*sizeOf[T]())
}

func asValues[T Float](b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/sizeOf[T]())
}
