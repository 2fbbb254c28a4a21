package blob

import (
	"fmt"
	"slices"

	"github.com/collage/collage/internal/gpu/device"
)

// An operand is a block in one launch.
type operand struct {
	*memory
	shape       []int
	count, size int // of the values, and of one
	written     bool
	overwritten bool // wholly, without being read
}

func (o operand) bytes() int { return o.count * o.size }

type builtin struct {
	op     device.Op
	scalar device.Scalar
}

// Add sets out to a + b. The blocks have one shape and type, and may be the same one.
func (c *Context) Add(a, b, out Handle) error {
	return c.apply("add", device.Add, 2, nil, a, b, out)
}

// Subtract takes b from a. The blocks have one shape and type.
func (c *Context) Subtract(a, b Handle) error {
	return c.apply("subtract", device.Subtract, 0, nil, a, b)
}

// AddScalar adds s, rounded to the block's type, to each value.
func (c *Context) AddScalar(a Handle, s float64) error {
	return c.apply("add a scalar", device.AddScalar, 0, &s, a)
}

// Scale multiplies each value by s, rounded to the block's type.
func (c *Context) Scale(a Handle, s float64) error {
	return c.apply("scale", device.Scale, 0, &s, a)
}

// apply runs a built-in kernel that writes handles[result].
func (c *Context) apply(verb string, op device.Op, result int, scalar *float64, handles ...Handle) error {
	return c.do(verb, func() error {
		operands, err := c.alike(handles)
		if err != nil {
			return err
		}
		out := &operands[result]
		if !out.written {
			return fmt.Errorf("%w: the block for the result is ReadOnly", ErrHandle)
		}
		if out.count == 0 {
			return nil
		}
		out.overwritten = op == device.Add
		args := make([]any, 0, 4)
		for i := range operands {
			operands[i].written = i == result
			args = append(args, &operands[i])
		}
		switch {
		case scalar == nil:
		case out.size == sizeOf[float32]():
			args = append(args, float32(*scalar))
		default:
			args = append(args, *scalar)
		}
		k, err := c.builtin(builtin{op, device.Scalar(out.size)})
		if err != nil {
			return err
		}
		return c.launch(k, out.count, append(args, uint64(out.count)))
	})
}

// alike looks up blocks that must have one shape and type.
func (c *Context) alike(handles []Handle) ([]operand, error) {
	operands := make([]operand, len(handles))
	for i, h := range handles {
		o, err := c.lookup(h)
		if err != nil {
			return nil, fmt.Errorf("argument %d: %w", i+1, err)
		}
		operands[i] = o
		if first := operands[0]; o.size != first.size || !slices.Equal(o.shape, first.shape) {
			return nil, fmt.Errorf("%w: argument %d is %v of float%d, and the first is %v of float%d",
				ErrShape, i+1, o.shape, 8*o.size, first.shape, 8*first.size)
		}
	}
	return operands, nil
}

func (c *Context) builtin(which builtin) (device.Kernel, error) {
	if k, ok := c.builtins[which]; ok {
		return k, nil
	}
	k, err := c.session.Builtin(which.op, which.scalar)
	if err == nil {
		c.builtins[which] = k
	}
	return k, err
}

// launch brings each *operand in args to the device, runs k, and notes what it wrote.
func (c *Context) launch(k device.Kernel, threads int, args []any) error {
	if err := c.leaseErr(); err != nil {
		return err
	}
	var written []*operand
	for i, arg := range args {
		o, ok := arg.(*operand)
		if !ok {
			continue
		}
		skip := 0
		if o.overwritten {
			skip = o.bytes()
		}
		if err := o.upload(c, skip); err != nil {
			return err
		}
		if args[i] = o.device; o.written {
			written = append(written, o)
		}
	}
	err := c.session.Launch(k, threads, args...)
	for _, o := range written {
		if err != nil && o.deviceNewer == 0 && o.host != nil {
			o.hostWrote(0, o.bytes()) // the kernel may have got halfway, and the host's copy is sound
		} else {
			o.deviceWrote(o.bytes())
		}
	}
	return err
}
