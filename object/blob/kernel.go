package blob

import (
	"fmt"
	"slices"

	"github.com/collage/collage/internal/gpu/device"
)

// A Source is a kernel, in the language of each kind of device that it should run on.
type Source struct {
	Name   string // of the entry point in PTX and OpenCL
	PTX    string // for CUDA
	OpenCL string // OpenCL C
	// Host does the work of all threads on the host device. It gets each block as a []float32 or
	// a []float64, and the other arguments as they are. It must not use the context or its blobs.
	Host func(threads int, args []any) error
}

// A Kernel is the handle of a compiled Source. It lasts as long as its context.
type Kernel struct {
	owner  *Context
	serial uint64
}

type kernel struct {
	name     string
	compiled device.Kernel
	args     []any // of the launch in progress
}

// Compile builds the source for the context's device. The error holds the compiler's log.
func (c *Context) Compile(source Source) (handle Kernel, err error) {
	k := &kernel{name: source.Name}
	forDevice := device.Source{Name: source.Name, PTX: source.PTX, OpenCL: source.OpenCL}
	if source.Host != nil {
		forDevice.Host = func(threads int, args []any) error { return source.Host(threads, k.typed(args)) }
	}
	err = c.do(fmt.Sprintf("compile %q", source.Name), func() (err error) {
		if k.compiled, err = c.session.Compile(forDevice); err == nil {
			c.serial++
			c.kernels[c.serial], handle = k, Kernel{c, c.serial}
		}
		return err
	})
	return handle, err
}

// typed turns the host device's bytes into values.
func (k *kernel) typed(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range k.args {
		switch o, ok := arg.(*operand); {
		case !ok:
		case o.size == sizeOf[float32]():
			args[i] = slices.Clip(asValues[float32](args[i].([]byte)[:o.bytes()]))
		default:
			args[i] = slices.Clip(asValues[float64](args[i].([]byte)[:o.bytes()]))
		}
	}
	return args
}

// Launch runs a kernel on at least so many threads, in one dimension. The kernel must keep within
// its blocks, so give it their length too.
//
// An argument is a [Handle], int32, uint32, int64, uint64, float32 or float64. Each block is made
// current on the device first, and counts as written unless it is [ReadOnly].
func (c *Context) Launch(k Kernel, threads int, args ...any) error {
	return c.do("launch", func() error {
		found := c.kernels[k.serial]
		if k.owner != c || found == nil {
			return fmt.Errorf("%w: the kernel was not compiled in this context", ErrHandle)
		}
		if err := c.launchKernel(found, threads, slices.Clone(args)); err != nil {
			return fmt.Errorf("kernel %q: %w", found.name, err)
		}
		return nil
	})
}

func (c *Context) launchKernel(k *kernel, threads int, args []any) error {
	if threads < 0 {
		return fmt.Errorf("the number of threads, %d, is negative", threads)
	}
	for i, arg := range args {
		switch arg := arg.(type) {
		case int32, uint32, int64, uint64, float32, float64:
		case Handle:
			o, err := c.lookup(arg)
			if err != nil {
				return fmt.Errorf("argument %d: %w", i+1, err)
			}
			args[i] = &o
		default:
			return fmt.Errorf("argument %d is of type %T; pass a block, int32, uint32, int64, uint64, float32 or float64", i+1, arg)
		}
	}
	if threads == 0 {
		return nil
	}
	k.args = slices.Clone(args)
	defer func() { k.args = nil }()
	return c.launch(k.compiled, threads, args)
}
