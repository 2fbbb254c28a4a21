package object

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/encoding/wire"
)

// A Packer is a value that knows its own changes, so that a commit compares nothing.
// Snapshots are still made of its fields. A replica's type must be a Packer too,
// unless it is mapped with [Latest] or only fetched.
type Packer interface {
	// Pack returns what has changed since the last Pack or since Register, and nothing if nothing has.
	Pack() ([]byte, error)
	// Unpack applies what Pack returned, wholly or not at all, and keeps no part of it.
	// The master's node calls it too, on a copy of its own.
	Unpack(change []byte) error
}

// packedMark starts a change that is a list of packs. MessagePack has no use for this byte.
const packedMark = 0xc1

// A packedState keeps a value of the application's type, which unpacks each change as a replica would.
type packedState struct {
	source
	packer  Packer
	copy    Packer
	bytes   int
	pending wire.Fields // packs that no version holds yet, as their commits failed
}

func newPackedState(src source, packer Packer) (*packedState, error) {
	s := &packedState{source: src, packer: packer}
	return s, s.copyFrom(packer)
}

func (s *packedState) copyFrom(from Packer) error {
	snapshot, err := s.encodeOf(from)
	if err != nil {
		return err
	}
	defer snapshot.Release()
	fresh := reflect.New(reflect.TypeOf(from).Elem())
	s.copy, s.bytes = fresh.Interface().(Packer), len(snapshot.Data)
	return s.plan.Decode(snapshot.Data, fresh.UnsafePointer())
}

func (s *packedState) encodeOf(p Packer) (buffer.Slice, error) {
	return encoded(func(out *buffer.Buffer) error { return s.plan.Encode(out, reflect.ValueOf(p).UnsafePointer()) })
}

func (s *packedState) diff(out *buffer.Buffer, only []codec.Part) (bool, error) {
	if only != nil {
		return false, fmt.Errorf("a value that packs its changes can't commit only %s", only[0].Path)
	}
	pack, err := s.packer.Pack()
	if err != nil {
		return false, err
	}
	if len(pack) > 0 {
		s.pending = s.pending.Bytes(pack)
	}
	out.Grow(1 + len(s.pending))
	out.B = append(append(out.B, packedMark), s.pending...)
	return len(s.pending) > 0, nil
}

func (s *packedState) apply(change *buffer.Buffer) error {
	if s.pending = s.pending[:0]; cap(s.pending) > 64<<10 {
		s.pending = nil
	}
	return unpack(s.copy, change.B)
}

func (s *packedState) encode() (buffer.Slice, error) { return s.encodeOf(s.copy) }

func (s *packedState) clone() (state, error) {
	c := &packedState{source: s.source}
	return c, c.copyFrom(s.copy)
}

func (s *packedState) size() int { return s.bytes }
func (s *packedState) release()  {}

func isPacked(change []byte) bool { return len(change) > 0 && change[0] == packedMark }

func unpack(into Packer, change []byte) (err error) {
	if into == nil {
		return fmt.Errorf("%w: the master packs its changes, so map it into a Packer, or with Latest", ErrType)
	}
	defer func() {
		if v := recover(); v != nil { // the bytes are a peer's
			err = fmt.Errorf("a panic in Unpack: %v", v)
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
