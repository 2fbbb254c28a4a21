package object

import (
	"fmt"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
)

// A state is a master's own copy of one version. Its kind decides what a commit's change is.
type state interface {
	// diff appends the change from the state to the application's value, and stays as it is.
	diff(out *buffer.Buffer, only []codec.Part) (changed bool, err error)
	apply(change *buffer.Buffer) error
	encode() (buffer.Slice, error)
	clone() (state, error)
	size() int
	release()
}

// A source is the application's value.
type source struct {
	plan  *codec.Plan
	value unsafe.Pointer
}

func newState(value any, cfg registerConfig) (state, error) {
	plan, ptr, err := codec.Of(value)
	if err != nil {
		return nil, err
	}
	src := source{plan, ptr}
	if cfg.static || cfg.whole {
		s := &wholeState{source: src, change: buffer.Get(0)}
		if err := plan.EncodeReplace(s.change, ptr); err != nil {
			s.release()
			return nil, err
		}
		return s, nil
	}
	if packer, ok := value.(Packer); ok {
		return newPackedState(src, packer)
	}
	shadow, err := plan.NewShadow(ptr)
	return &comparedState{src, shadow}, err
}

func encoded(encode func(*buffer.Buffer) error) (buffer.Slice, error) {
	out := buffer.Get(0)
	if err := encode(out); err != nil {
		out.Release()
		return buffer.Slice{}, err
	}
	return buffer.Whole(out), nil
}

// A comparedState finds changes by comparison.
type comparedState struct {
	source
	shadow *codec.Shadow
}

func (s *comparedState) diff(out *buffer.Buffer, only []codec.Part) (bool, error) {
	if only != nil {
		return s.shadow.DiffOnly(out, s.value, only)
	}
	return s.shadow.Diff(out, s.value)
}

func (s *comparedState) apply(change *buffer.Buffer) error { return s.shadow.Apply(change.B) }
func (s *comparedState) encode() (buffer.Slice, error)     { return encoded(s.shadow.Encode) }
func (s *comparedState) clone() (state, error) {
	return &comparedState{s.source, s.shadow.Clone()}, nil
}
func (s *comparedState) size() int { return s.shadow.Size() }
func (s *comparedState) release()  {}

// A wholeState keeps nothing but the last change, which replaces the whole value.
type wholeState struct {
	source
	change *buffer.Buffer
}

func (s *wholeState) diff(out *buffer.Buffer, only []codec.Part) (bool, error) {
	if only != nil {
		return false, fmt.Errorf("an object of whole snapshots can't commit only %s", only[0].Path)
	}
	return true, s.plan.EncodeReplace(out, s.value)
}

func (s *wholeState) apply(change *buffer.Buffer) error {
	s.change.Release()
	s.change = change.Retain()
	return nil
}

func (s *wholeState) encode() (buffer.Slice, error) {
	snapshot, _ := codec.Replacement(s.change.B)
	return buffer.Slice{Data: snapshot, Buf: s.change.Retain()}, nil
}

func (s *wholeState) clone() (state, error) { return &wholeState{s.source, s.change.Retain()}, nil }
func (s *wholeState) size() int             { return s.change.Len() }
func (s *wholeState) release()              { s.change.Release() }
