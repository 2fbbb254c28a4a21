package object

import (
	"fmt"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/service/replication"
)

// A source is the application's value.
type source struct {
	pointer any
	plan    *codec.Plan
	value   unsafe.Pointer
}

func sourceOf(pointer any) (source, error) {
	plan, value, err := codec.Of(pointer)
	return source{pointer, plan, value}, err
}

// A differ is a master's copy of its newest version. Its kind decides what a commit's change is.
type differ interface {
	replication.Copy
	// diff appends the change from the copy to the application's value, and stays at its version.
	diff(out *buffer.Buffer, only []codec.Part) (changed bool, err error)
	// distrustPacks says that a Packer's own account of its changes is incomplete, or can't be sent.
	distrustPacks()
}

func newCopy(src source, cfg registerConfig) (differ, error) {
	if cfg.static || cfg.whole {
		c := &wholeCopy{source: src, change: buffer.Get(0)}
		if err := src.plan.EncodeReplace(c.change, src.value); err != nil {
			c.Release()
			return nil, err
		}
		return c, nil
	}
	if packer, ok := src.pointer.(Packer); ok {
		c := &packedCopy{source: src}
		return c, c.copyFrom(packer)
	}
	shadow, err := src.plan.NewShadow(src.value)
	return &comparedCopy{src, shadow}, err
}

// A comparedCopy finds changes by comparison.
type comparedCopy struct {
	source
	shadow *codec.Shadow
}

func (c *comparedCopy) diff(out *buffer.Buffer, only []codec.Part) (bool, error) {
	if only != nil {
		return c.shadow.DiffOnly(out, c.value, only)
	}
	return c.shadow.Diff(out, c.value)
}

func (c *comparedCopy) Clone() (replication.Copy, error) {
	return &comparedCopy{c.source, c.shadow.Clone()}, nil
}

func (c *comparedCopy) Apply(change *buffer.Buffer) error { return c.shadow.Apply(change.B) }
func (c *comparedCopy) Encode() (buffer.Slice, error)     { return replication.Encoded(c.shadow.Encode) }
func (c *comparedCopy) Size() int                         { return c.shadow.Size() }
func (*comparedCopy) Release()                            {}
func (*comparedCopy) IsApplications() bool                { return false }
func (*comparedCopy) distrustPacks()                      {}

// A wholeCopy keeps nothing but the last change, which replaces the whole value.
type wholeCopy struct {
	source
	change *buffer.Buffer
}

func (c *wholeCopy) diff(out *buffer.Buffer, only []codec.Part) (bool, error) {
	if only != nil {
		return false, fmt.Errorf("an object of whole snapshots can't commit only %s", only[0].Path)
	}
	return true, c.plan.EncodeReplace(out, c.value)
}

func (c *wholeCopy) Apply(change *buffer.Buffer) error {
	c.change.Release()
	c.change = change.Retain()
	return nil
}

func (c *wholeCopy) Encode() (buffer.Slice, error) {
	snapshot, _ := codec.Replacement(c.change.B)
	return buffer.Slice{Data: snapshot, Buf: c.change.Retain()}, nil
}

func (c *wholeCopy) Clone() (replication.Copy, error) {
	return &wholeCopy{c.source, c.change.Retain()}, nil
}

func (c *wholeCopy) Size() int          { return c.change.Len() }
func (c *wholeCopy) Release()           { c.change.Release() }
func (*wholeCopy) IsApplications() bool { return false }
func (*wholeCopy) distrustPacks()       {}
