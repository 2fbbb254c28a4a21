package blob

import (
	"errors"
	"fmt"
	"slices"

	"github.com/collage/collage/internal/encoding/codec"
)

// A Blob is a shape and two blocks of that many values, data and diff, which start as zeros.
// It is for one goroutine at a time, and must not be copied.
//
// The zero Blob is empty and has no context. It works on the host alone, which is enough for a master.
//
// As a distributed object, a blob is its shape and its data. The diff stays on its node.
type Blob[T Float] struct {
	state state[T] `collage:"watcher"`
}

type state[T Float] struct {
	grid codec.Grid[T] `collage:"grid"` // Data is nil or the data block's host copy
	_    noCopy

	context *Context
	serial  uint64
	count   int
	blocks  [2]memory
}

type side int

const (
	data side = iota
	diff
)

// noCopy makes go vet report a copy.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// New makes a blob in a context. Its blocks take memory on each side when they are first used there.
func New[T Float](c *Context, shape ...int) (*Blob[T], error) {
	if c == nil {
		return nil, errors.New("new blob: the context is nil; the zero Blob needs none")
	}
	b := new(Blob[T])
	s := &b.state
	err := c.do("new blob", func() error {
		c.serial++
		s.context, s.serial = c, c.serial
		err := s.reshape(shape)
		if err == nil {
			c.blobs[s.serial] = s
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

// Shape returns a copy of the axes' lengths, the outermost first.
func (b *Blob[T]) Shape() []int { return slices.Clone(b.state.grid.Shape) }

// Len is the number of values in each block.
func (b *Blob[T]) Len() int { return b.state.count }

// Cap is the most values that a Reshape can ask for without reallocating.
func (b *Blob[T]) Cap() int { return b.state.blocks[data].capacity / sizeOf[T]() }

// Data is the block of values.
func (b *Blob[T]) Data() Block[T] { return Block[T]{&b.state, data} }

// Diff is the block that Update subtracts.
func (b *Blob[T]) Diff() Block[T] { return Block[T]{&b.state, diff} }

// Reshape changes the shape. Within the capacity the values stay as they lie in memory.
// Beyond it, both blocks start again as zeros. Handles stay valid either way.
func (b *Blob[T]) Reshape(shape ...int) error {
	return b.state.do("reshape", func() error { return b.state.reshape(shape) })
}

// Update subtracts the diff from the data, on the device.
func (b *Blob[T]) Update() error {
	if b.state.context == nil {
		return fmt.Errorf("update: %w", errNoContext)
	}
	return b.state.context.Subtract(b.Data(), b.Diff())
}

// Close frees the blob's memory, and makes its handles stale. Without a context it just empties the blob.
func (b *Blob[T]) Close() (err error) {
	s := &b.state
	if c := s.context; c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.blobs, s.serial)
		err = c.failed("close blob", s.free())
	}
	s.grid, s.count, s.blocks = codec.Grid[T]{}, 0, [2]memory{}
	return err
}

// do runs f with the context's lock held, unless the blob has ended.
func (s *state[T]) do(verb string, f func() error) error {
	c := s.context
	if c == nil {
		if err := f(); err != nil {
			return fmt.Errorf("%s: %w", verb, err)
		}
		return nil
	}
	return c.do(verb, func() error {
		if c.blobs[s.serial] == nil {
			return errBlobClosed
		}
		return f()
	})
}

func (s *state[T]) reshape(shape []int) (err error) {
	count, err := countOf(shape)
	if err != nil {
		return err
	}
	if size := count * sizeOf[T](); size > s.blocks[data].capacity {
		// Refused here, as the host would not survive the attempt to allocate its copy.
		if c := s.context; c != nil && c.info.TotalMemory > 0 && int64(size) > c.info.TotalMemory {
			return fmt.Errorf("%w: %v takes %d bytes, and it has %d", ErrOutOfMemory, shape, size, c.info.TotalMemory)
		}
		err = errors.Join(s.blocks[data].reset(s.context, size, nil), s.blocks[diff].reset(s.context, size, nil))
	}
	s.grid.Shape, s.count = slices.Clone(shape), count
	s.grid.Data = s.view(data)
	return err
}

// view is a block's host copy, current or not, or nil if there is none yet.
func (s *state[T]) view(which side) []T {
	if host := s.blocks[which].host; host != nil {
		return asValues[T](host)[:s.count]
	}
	return nil
}

// host returns a block's host copy, made current unless the caller overwrites it.
func (s *state[T]) host(which side, overwrite bool) ([]T, error) {
	m := &s.blocks[which]
	if m.host == nil {
		m.host = asBytes(make([]T, m.capacity/sizeOf[T]()))
		s.grid.Data = s.view(data)
	}
	if !overwrite || m.deviceNewer > s.count*sizeOf[T]() {
		if err := m.download(s.context); err != nil {
			return nil, err
		}
	}
	return slices.Clip(s.view(which)), nil
}

func (s *state[T]) wrote(which side, from, to int) {
	s.blocks[which].hostWrote(from*sizeOf[T](), to*sizeOf[T]())
}

func (s *state[T]) free() error {
	return errors.Join(s.blocks[data].free(s.context), s.blocks[diff].free(s.context))
}

func (s *state[T]) operand(which side) operand {
	return operand{memory: &s.blocks[which], shape: s.grid.Shape, count: s.count, size: sizeOf[T]()}
}

var errNoContext = fmt.Errorf("%w: its blob has no context", ErrHandle)
