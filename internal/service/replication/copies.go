package replication

import (
	"errors"
	"time"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/service/replication/core"
)

// ErrDamaged marks the failure of an Apply that has left its Copy at no version.
var ErrDamaged = errors.New("the change was partly applied")

// A Copy is a master's own record of one version, so that nobody but Commit has to read the application's value.
type Copy interface {
	// Apply takes the next change. That of the newest version gets only what its own Commit has just made.
	Apply(change *buffer.Buffer) error
	// Encode returns a snapshot, which the caller releases.
	Encode() (buffer.Slice, error)
	Clone() (Copy, error)
	// Size is about that of a snapshot.
	Size() int
	Release()
	// IsApplications reports whether the methods above run the application's code,
	// which may take any time, and may refuse a change.
	IsApplications() bool
}

// copies are those of a master's newest version and, if it keeps any, of its oldest.
type copies struct {
	head, base Copy
	shared     *sharedSnapshot
}

// A sharedSnapshot is the last large one that was encoded.
type sharedSnapshot struct {
	version core.Version
	data    buffer.Slice
	expiry  *time.Timer
}

// encode returns a snapshot of the newest version, or else of the one that changes lead to from the oldest.
func (c *copies) encode(newest bool, changes []*buffer.Buffer) (buffer.Slice, error) {
	switch {
	case newest:
		return c.head.Encode()
	case len(changes) == 0:
		return c.base.Encode()
	}
	between, err := c.base.Clone()
	if err != nil {
		return buffer.Slice{}, err
	}
	defer between.Release()
	for _, change := range changes {
		if err := between.Apply(change); err != nil {
			return buffer.Slice{}, err
		}
	}
	return between.Encode()
}

// advanceBase releases the changes.
func (c *copies) advanceBase(changes []*buffer.Buffer) (err error) {
	for _, change := range changes {
		if err == nil {
			err = c.base.Apply(change)
		}
		change.Release()
	}
	return err
}

func (c *copies) dropShared() {
	if c.shared != nil {
		c.shared.data.Release()
		c.shared.expiry.Stop()
		c.shared = nil
	}
}

func (c *copies) release() {
	c.dropShared()
	if c.head.Release(); c.base != nil {
		c.base.Release()
	}
	*c = copies{}
}

// Encoded returns what encode appends to a new buffer.
func Encoded(encode func(*buffer.Buffer) error) (buffer.Slice, error) {
	out := buffer.Outgoing()
	if err := encode(out); err != nil {
		out.Release()
		return buffer.Slice{}, err
	}
	return buffer.Whole(out), nil
}
