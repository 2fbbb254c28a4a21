package blob

import (
	"fmt"

	"github.com/collage/collage/internal/encoding/buffer"
)

// A Block is a blob's data or diff, and the [Handle] by which a context's operations take it.
// It knows whether the host, the device or both are current.
type Block[T Float] struct {
	blob *state[T]
	side side
}

func (b Block[T]) handle() handle {
	if b.blob == nil {
		return handle{}
	}
	return handle{owner: b.blob.context, serial: b.blob.serial, side: b.side}
}

func (b Block[T]) do(verb string, f func() error) error {
	if b.blob == nil {
		return fmt.Errorf("%s: %w: the Block belongs to no blob", verb, ErrHandle)
	}
	return b.blob.do(verb, f)
}

// Values returns the host's copy, after a download if the device's is newer.
// The slice is for reading, until the blob next changes. To write, use Edit or Set.
func (b Block[T]) Values() (values []T, err error) {
	err = b.do("read", func() (err error) {
		values, err = b.blob.host(b.side, false)
		return err
	})
	return values, err
}

// Set copies values, which must be as many as the blob's shape has, into the host's copy.
func (b Block[T]) Set(values []T) error {
	return b.do("set", func() error {
		if err := checkCount(b.blob.grid.Shape, len(values)); err != nil {
			return err
		}
		host, err := b.blob.host(b.side, true)
		if err == nil {
			b.blob.wrote(b.side, 0, buffer.Move(host, values))
		}
		return err
	})
}

// Edit lets edit change the values from up to, but not including, to in the host's copy itself.
// The next device access uploads those alone. edit must not keep the slice, or use the blob.
func (b Block[T]) Edit(from, to int, edit func(values []T)) error {
	var host []T
	err := b.do("edit", func() (err error) {
		if from < 0 || from > to || to > b.blob.count {
			return fmt.Errorf("%w: %v has no values %d to %d", ErrShape, b.blob.grid.Shape, from, to)
		}
		if host, err = b.blob.host(b.side, false); err == nil {
			b.blob.wrote(b.side, from, to)
		}
		return err
	})
	if err == nil {
		edit(host[from:to:to])
	}
	return err
}

// Upload makes the device's copy current now, which the next operation would else do.
// It passes the host's copy straight to the driver.
func (b Block[T]) Upload() error {
	return b.do("upload", func() error {
		if b.blob.context == nil {
			return errNoContext
		}
		return b.blob.blocks[b.side].upload(b.blob.context, 0)
	})
}
