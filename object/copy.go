package object

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/service/replication"
	"github.com/collage/collage/internal/service/replication/core"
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
	diff(out *buffer.Buffer, focus *codec.Focus) (changed bool, err error)
	// repeat is a large pointee that has been sent many times over.
	repeat() codec.Repeat
	// distrustPacks says that a Packer's own account of its changes is incomplete, or can't be sent.
	distrustPacks()
}

// firstCopy is that of a value that is being registered. A recording's source is empty.
func firstCopy(value any, cfg registerConfig) (source, differ, error) {
	if p, ok := value.(*replication.Playback); ok {
		return source{}, playedCopy{pastCopy{p.Document}, p}, nil
	}
	src, err := sourceOf(value)
	if err != nil {
		return src, nil, err
	}
	head, err := newCopy(src, cfg.Settings, func() (*codec.Shadow, error) {
		if cfg.Graph {
			return src.plan.NewGraph(src.value)
		}
		return src.plan.NewShadow(src.value)
	})
	return src, head, err
}

// newCopy calls newShadow for a value that is compared.
func newCopy(src source, cfg core.Settings, newShadow func() (*codec.Shadow, error)) (differ, error) {
	packer, packs := src.pointer.(Packer)
	switch {
	case cfg.Graph && cfg.Whole:
		return nil, errors.New("a Graph is sent by its differences, so it can't have Snapshots")
	case cfg.Graph && packs && !cfg.Static:
		return nil, errors.New("a Packer can't be registered with Graph, whose changes are found by comparing")
	case cfg.Graph:
	case cfg.Static || cfg.Whole:
		c := &wholeCopy{source: src, change: buffer.Get(0)}
		if _, err := c.diff(c.change, nil); err != nil {
			c.Release()
			return nil, err
		}
		return c, nil
	case packs:
		c := &packedCopy{source: src}
		return c, c.copyFrom(packer)
	}
	shadow, err := newShadow()
	return &comparedCopy{shadow, src.value}, err
}

// A comparedCopy finds changes by comparison.
type comparedCopy struct {
	*codec.Shadow
	value unsafe.Pointer
}

func (c *comparedCopy) diff(out *buffer.Buffer, focus *codec.Focus) (bool, error) {
	return c.Diff(out, c.value, focus)
}

func (c *comparedCopy) Apply(*buffer.Buffer) error {
	c.Advance()
	return nil
}

func (c *comparedCopy) Clone() (replication.Copy, error) {
	snapshot, err := c.Encode()
	if err != nil {
		return nil, err
	}
	defer snapshot.Release()
	doc, err := codec.NewDocument(snapshot.Data)
	return pastCopy{doc}, err
}

func (c *comparedCopy) Encode() (buffer.Slice, error) { return replication.Encoded(c.Shadow.Encode) }
func (c *comparedCopy) Release()                      { c.Abandon() }
func (c *comparedCopy) repeat() codec.Repeat          { return c.Repeat() }
func (*comparedCopy) IsApplications() bool            { return false }
func (*comparedCopy) distrustPacks()                  {}

// A pastCopy is that of an older version. It moves on by the changes alone, when the value has long moved further.
type pastCopy struct{ *codec.Document }

func (c pastCopy) Apply(change *buffer.Buffer) error { return c.Document.Apply(change.B) }
func (c pastCopy) Clone() (replication.Copy, error)  { return pastCopy{c.Document.Clone()}, nil }
func (c pastCopy) Encode() (buffer.Slice, error)     { return replication.Encoded(c.Document.Encode) }
func (pastCopy) Release()                            {}
func (pastCopy) IsApplications() bool                { return false }

// refuseFocus is for a copy that can't commit a part, and says what it is.
func refuseFocus(what string, focus *codec.Focus) error {
	if len(focus.Parts) == 0 {
		return fmt.Errorf("%s is not a Graph, so it can't commit with Touched", what)
	}
	return fmt.Errorf("%s can't commit only %s", what, focus.Parts[0].Path)
}

// A wholeCopy keeps nothing but the last change, which replaces the whole value.
type wholeCopy struct {
	source
	change   *buffer.Buffer
	repeated codec.Repeat
}

func (c *wholeCopy) diff(out *buffer.Buffer, focus *codec.Focus) (changed bool, err error) {
	if focus != nil {
		return false, refuseFocus("an object of whole snapshots", focus)
	}
	c.repeated, err = c.plan.EncodeReplace(out, c.value)
	return true, err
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
	return &wholeCopy{source: c.source, change: c.change.Retain()}, nil
}

func (c *wholeCopy) Size() int            { return c.change.Len() }
func (c *wholeCopy) Release()             { c.change.Release() }
func (c *wholeCopy) repeat() codec.Repeat { return c.repeated }
func (*wholeCopy) IsApplications() bool   { return false }
func (*wholeCopy) distrustPacks()         {}
