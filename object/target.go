package object

import (
	"errors"
	"reflect"
	"slices"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/service/replication"
	"github.com/collage/collage/internal/service/replication/core"
)

// A target is the value that a replica fills. The replica's driver lets one call at a time use it.
type target struct {
	source
	*writable // nil unless the replica is
}

type writable struct {
	pristine any           // the master's version, apart from the application's changes
	base     *codec.Shadow // the value as last synced, or accepted by the master's node
	proposed buffer.Slice  // the difference from base to the proposal whose outcome is not known yet
}

func newTarget(into any, isWritable bool) (target, error) {
	src, err := sourceOf(into)
	t := target{source: src}
	if _, group := into.(*Group); err == nil && isWritable && group {
		err = errors.New("a Group can't be Writable")
	} else if err == nil && isWritable {
		t.writable = &writable{pristine: reflect.New(reflect.TypeOf(into).Elem()).Interface()}
	}
	return t, err
}

// Selection implements replication.Target.
func (t *target) Selection() []string {
	if g, ok := t.pointer.(*Group); ok {
		return g.selection()
	}
	return nil
}

// Outgrown implements replication.Target.
func (t *target) Outgrown(selected []string) bool {
	g, ok := t.pointer.(*Group)
	if !ok {
		return false
	}
	now := g.selection()
	return g.unfilled() || (now == nil) != (selected == nil) || !slices.Equal(now, selected)
}

// Apply implements replication.Target.
func (t *target) Apply(s core.Step) error {
	if t.writable == nil {
		return t.write(t.pointer, t.value, s)
	}
	from, to := addressOf(t.pristine), t.value
	if s.Snapshot && len(s.Data.Data) == 0 {
		if t.base != nil {
			return nil
		}
		from, to = to, from
	} else if err := t.write(t.pristine, from, s); err != nil {
		return err
	}
	snapshot, err := replication.Encoded(func(out *buffer.Buffer) error { return t.plan.Encode(out, from) })
	if err != nil {
		return err
	}
	defer snapshot.Release()
	if err := t.plan.Decode(snapshot.Data, to); err != nil {
		return err
	}
	t.forgetProposed()
	t.base, err = t.plan.NewShadow(t.value)
	return err
}

func (t *target) write(into any, value unsafe.Pointer, s core.Step) error {
	switch data := s.Data.Data; {
	case s.Snapshot && len(data) == 0:
		return nil
	case s.Snapshot:
		return t.plan.Decode(data, value)
	case replication.IsPacked(data):
		packer, _ := into.(Packer)
		return unpack(packer, data)
	default:
		return t.plan.Patch(data, value)
	}
}
