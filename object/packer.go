package object

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/service/replication"
)

// A Packer is a value that knows its own changes, so that a commit compares nothing.
// Snapshots are still made of its fields. A replica's type must be a Packer too,
// unless it is mapped with [Latest] or only fetched.
//
// If a pack is too large to send or Unpack refuses it, the Commit fails and makes no version.
// The next one finds what has changed by comparing the fields.
type Packer interface {
	// Pack returns what has changed since the last Pack or since Register, and nothing if nothing has.
	Pack() ([]byte, error)
	// Unpack applies what Pack returned, wholly or not at all, and keeps no part of it.
	// The master's node calls it too, on a copy of its own.
	Unpack(change []byte) error
}

// A packedCopy keeps a value of the application's type, which unpacks each change as a replica would.
type packedCopy struct {
	source
	copy  Packer
	bytes int // of its last snapshot

	pending wire.Fields // packs that no version holds yet, as their commits failed
	packs   int         // how many
	// The packs can't be used, so the next change is found by comparing the value with the copy.
	compare bool
}

func (c *packedCopy) copyFrom(from Packer) error {
	snapshot, err := c.encode(from)
	if err != nil {
		return err
	}
	defer snapshot.Release()
	fresh := reflect.New(reflect.TypeOf(from).Elem())
	c.copy = fresh.Interface().(Packer)
	return c.plan.Decode(snapshot.Data, fresh.UnsafePointer())
}

func (c *packedCopy) encode(p Packer) (buffer.Slice, error) {
	snapshot, err := replication.Encoded(func(out *buffer.Buffer) error { return c.plan.Encode(out, addressOf(p)) })
	c.bytes = len(snapshot.Data)
	return snapshot, err
}

func addressOf(pointer any) unsafe.Pointer { return reflect.ValueOf(pointer).UnsafePointer() }

func (c *packedCopy) diff(out *buffer.Buffer, focus *codec.Focus) (bool, error) {
	if focus != nil {
		return false, refuseFocus("a value that packs its changes", focus)
	}
	pack, err := c.pointer.(Packer).Pack()
	if err != nil {
		return false, err
	}
	if c.compare {
		return c.diffByComparing(out)
	}
	if len(pack) > 0 {
		c.pending, c.packs = buffer.Append(c.pending.Count(len(pack)), pack), c.packs+1
	}
	_, _ = out.Write([]byte{replication.PackedMark})
	_, _ = out.Write(c.pending)
	return c.packs > 0, nil
}

func (c *packedCopy) diffByComparing(out *buffer.Buffer) (bool, error) {
	shadow, err := c.plan.NewShadow(addressOf(c.copy))
	if err != nil {
		return false, err
	}
	defer shadow.Abandon()
	changed, err := shadow.Diff(out, c.value, nil)
	c.compare = changed || err != nil
	return changed, err
}

func (c *packedCopy) distrustPacks() { c.forgetPacks(true) }

func (c *packedCopy) forgetPacks(compare bool) {
	if c.pending, c.packs, c.compare = c.pending[:0], 0, compare; cap(c.pending) > 64<<10 {
		c.pending = nil
	}
}

// Apply leaves the copy at its version if it fails, unless Unpack has panicked.
func (c *packedCopy) Apply(change *buffer.Buffer) (err error) {
	defer func() { c.forgetPacks(err != nil) }()
	if !replication.IsPacked(change.B) {
		return c.plan.Patch(change.B, addressOf(c.copy))
	}
	next := &packedCopy{source: c.source, copy: c.copy}
	if c.packs > 1 { // a later one may fail
		if err := next.copyFrom(c.copy); err != nil {
			return err
		}
	}
	if err = unpack(next.copy, change.B); err == nil {
		c.copy = next.copy
	} else if errors.Is(err, errPanicked) && c.packs <= 1 {
		err = fmt.Errorf("%w: %w", replication.ErrDamaged, err)
	}
	return err
}

func (c *packedCopy) Clone() (replication.Copy, error) {
	clone := &packedCopy{source: c.source}
	return clone, clone.copyFrom(c.copy)
}

func (c *packedCopy) Encode() (buffer.Slice, error) { return c.encode(c.copy) }
func (c *packedCopy) Size() int                     { return c.bytes }
func (*packedCopy) Release()                        {}
func (*packedCopy) repeat() codec.Repeat            { return codec.Repeat{} }
func (*packedCopy) IsApplications() bool            { return true }

var errPanicked = errors.New("a panic in Unpack")

func unpack(into Packer, change []byte) (err error) {
	if into == nil {
		return fmt.Errorf("%w: the master packs its changes, so map it into a Packer, or with Latest", ErrType)
	}
	defer func() {
		if v := recover(); v != nil { // the bytes are a peer's
			err = fmt.Errorf("%w: %v", errPanicked, v)
		}
	}()
	for r := wire.Read(change[1:]); len(r.Rest()) > 0 && err == nil; {
		if pack := r.Bytes(); r.Err() == nil {
			err = into.Unpack(pack)
		}
		err = errors.Join(err, r.Err())
	}
	return err
}
