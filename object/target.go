package object

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
)

// A target is the value that a replica fills. Whoever has the replica's turn may use it.
type target struct {
	source
	into any

	// Of a writable replica: the master's version apart from the application's changes,
	// and the value as last offered or synced.
	pristine any
	proposed *codec.Shadow
}

func newTarget(into any, writable bool) (target, error) {
	plan, value, err := codec.Of(into)
	t := target{source: source{plan, value}, into: into}
	if err == nil && writable {
		t.pristine, err = blankLike(into)
	}
	return t, err
}

// selection lists the only members that the value wants, or is nil for all of it.
func (t *target) selection() []string {
	if g, ok := t.into.(*Group); ok {
		return g.selection()
	}
	return nil
}

// outgrown reports whether the value is a group that a subscription for selected no longer fills.
func (t *target) outgrown(selected []string) bool {
	g, ok := t.into.(*Group)
	if !ok {
		return false
	}
	now := g.selection()
	return g.unfilled() || (now == nil) != (selected == nil) || !slices.Equal(now, selected)
}

// take moves the value on by a step. A snapshot without data is of the version that the value holds.
func (t *target) take(s step) error {
	if t.pristine == nil {
		return t.write(t.into, t.value, s)
	}
	pristine := reflect.ValueOf(t.pristine).UnsafePointer()
	from, to := pristine, t.value
	if s.whole && len(s.data.Data) == 0 {
		if t.proposed != nil {
			return nil
		}
		from, to = to, from
	} else if err := t.write(t.pristine, pristine, s); err != nil {
		return err
	}
	snapshot, err := encoded(func(out *buffer.Buffer) error { return t.plan.Encode(out, from) })
	if err != nil {
		return err
	}
	defer snapshot.Release()
	if err := t.plan.Decode(snapshot.Data, to); err != nil {
		return err
	}
	t.proposed, err = t.plan.NewShadow(t.value)
	return err
}

func (t *target) write(into any, value unsafe.Pointer, s step) error {
	switch data := s.data.Data; {
	case s.whole && len(data) == 0:
		return nil
	case s.whole:
		return t.plan.Decode(data, value)
	case isPacked(data):
		packer, _ := into.(Packer)
		return unpack(packer, data)
	default:
		return t.plan.Patch(data, value)
	}
}
