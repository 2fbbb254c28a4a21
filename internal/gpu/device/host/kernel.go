package host

import (
	"fmt"
	"unsafe"

	"github.com/collage/collage/internal/gpu/device"
)

type kernel struct {
	name string
	run  func(threads int, args []any) error
}

func (s *session) Builtin(op device.Op, scalar device.Scalar) (device.Kernel, error) {
	var k *kernel
	switch scalar {
	case device.Float32:
		k = builtin[float32](op)
	case device.Float64:
		k = builtin[float64](op)
	}
	if k == nil {
		return nil, fmt.Errorf("host: no operation %d for scalars of %d bytes", op, scalar)
	}
	return k, nil
}

func (s *session) Compile(source device.Source) (device.Kernel, error) {
	if source.Host == nil {
		return nil, fmt.Errorf("host: kernel %q has no Host function", source.Name)
	}
	return &kernel{source.Name, source.Host}, nil
}

func (s *session) Launch(handle device.Kernel, threads int, args ...any) (err error) {
	k, ok := handle.(*kernel)
	if !ok {
		return fmt.Errorf("host: this %T is not a kernel of the host", handle)
	}
	if threads < 0 {
		return fmt.Errorf("host: kernel %q: %d threads", k.name, threads)
	}
	plain := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case int32, uint32, int64, uint64, float32, float64:
			plain[i] = arg
		default:
			b, err := s.block(arg)
			if err != nil {
				return fmt.Errorf("kernel %q: argument %d: %w", k.name, i, err)
			}
			plain[i] = b.bytes
		}
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("host: kernel %q panicked: %v", k.name, cause)
		}
	}()
	if err := k.run(threads, plain); err != nil {
		return fmt.Errorf("host: kernel %q: %w", k.name, err)
	}
	return nil
}

type float interface{ float32 | float64 }

func builtin[T float](op device.Op) *kernel {
	switch op {
	case device.Add:
		return elementwise("add", 3, false, func(v [][]T, _ T) {
			for i, a := range v[0] {
				v[2][i] = a + v[1][i]
			}
		})
	case device.AddScalar:
		return elementwise("add scalar", 1, true, func(v [][]T, s T) {
			for i := range v[0] {
				v[0][i] += s
			}
		})
	case device.Scale:
		return elementwise("scale", 1, true, func(v [][]T, s T) {
			for i := range v[0] {
				v[0][i] *= s
			}
		})
	case device.Subtract:
		return elementwise("subtract", 2, false, func(v [][]T, _ T) {
			for i, b := range v[1] {
				v[0][i] -= b
			}
		})
	}
	return nil
}

// elementwise makes a kernel whose arguments are some blocks, perhaps a scalar, and a count.
func elementwise[T float](name string, blocks int, scalar bool, run func([][]T, T)) *kernel {
	want := blocks + 1
	if scalar {
		want++
	}
	return &kernel{name, func(_ int, args []any) error {
		if len(args) != want {
			return fmt.Errorf("%d arguments, want %d", len(args), want)
		}
		count, err := argument[uint64](args, want-1)
		if err != nil {
			return err
		}
		var s T
		if scalar {
			if s, err = argument[T](args, blocks); err != nil {
				return err
			}
		}
		vectors := make([][]T, blocks)
		for i := range vectors {
			bytes, err := argument[[]byte](args, i)
			if err != nil {
				return err
			}
			if count > uint64(len(bytes))/uint64(unsafe.Sizeof(s)) {
				return fmt.Errorf("argument %d has %d bytes, too few for %d elements", i, len(bytes), count)
			}
			vectors[i] = unsafe.Slice((*T)(unsafe.Pointer(&bytes[0])), count)
		}
		run(vectors, s)
		return nil
	}}
}

func argument[T any](args []any, i int) (T, error) {
	value, ok := args[i].(T)
	if !ok {
		return value, fmt.Errorf("argument %d is a %T, want %T", i, args[i], value)
	}
	return value, nil
}
