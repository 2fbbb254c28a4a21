package object

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/service/replication"
	"github.com/collage/collage/internal/service/replication/core"
)

var errWritableGraph = fmt.Errorf("%w: a Graph can't be Writable; send the master a Command instead", ErrType)

// A target is the value that a replica fills. The replica's driver lets one call at a time use it.
type target struct {
	source
	*writable                 // nil unless the replica is
	tap       replication.Tap // takes the place of all else
	filler    codec.Replica
	unread    atomic.Bool // a Sync has failed, and Changes has not been called since
	head      differ      // a standby's newest copy
}

type writable struct {
	pristine       any // the master's version, apart from the application's changes
	pristineFiller codec.Replica
	base           *codec.Shadow // the value as last synced, or accepted by the master's node
	proposed       *codec.Shadow // the value as in the proposal whose outcome is not known yet
}

func (t *target) init(into any, cfg mapConfig, o codec.Observer) (err error) {
	if t.tap, _ = into.(replication.Tap); t.tap != nil {
		return nil
	}
	if t.source, err = sourceOf(into); err != nil {
		return err
	}
	cfg.fill.Observer = o
	if !cfg.writable {
		t.filler = t.plan.Replica(t.value, cfg.fill)
		return nil
	}
	if _, group := into.(*Group); group {
		return errors.New("a Group can't be Writable")
	}
	t.writable = &writable{pristine: reflect.New(reflect.TypeOf(into).Elem()).Interface()}
	t.filler = t.plan.Replica(t.value, codec.Options{Track: cfg.fill.Track})
	cfg.fill.Track = false
	t.pristineFiller = t.plan.Replica(addressOf(t.pristine), cfg.fill)
	if cfg.fill.KeepDefaults {
		return t.transfer(t.value, func(snapshot []byte) error { return t.plan.Decode(snapshot, addressOf(t.pristine)) })
	}
	return nil
}

// Begin implements replication.Target.
func (t *target) Begin() {
	if t.unread.Load() {
		t.unread.Store(false)
	} else {
		t.filler.ForgetChanges()
	}
}

// fail keeps what a failed Sync has applied for the next, in case the application goes straight to that.
func (t *target) fail() { t.unread.Store(true) }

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
	if t.tap != nil {
		return t.tap(s)
	}
	if t.writable == nil {
		return write(&t.filler, t.pointer, s)
	}
	var err error
	switch {
	case !s.Snapshot || len(s.Data.Data) > 0:
		if s.Snapshot && codec.IsGraph(s.Data.Data) {
			return errWritableGraph
		}
		if err = write(&t.pristineFiller, t.pristine, s); err == nil {
			err = t.transfer(addressOf(t.pristine), t.filler.Overwrite)
		}
	case t.base != nil:
		return nil
	default: // the value is held
		t.filler.Hold()
		err = t.transfer(t.value, t.pristineFiller.Snapshot)
	}
	if err != nil {
		return err
	}
	t.proposed = nil
	t.base, err = t.plan.NewShadow(t.value)
	return err
}

// transfer passes on a snapshot of a value of the target's type.
func (t *target) transfer(from unsafe.Pointer, to func(snapshot []byte) error) error {
	snapshot, err := replication.Encoded(func(out *buffer.Buffer) error { return t.plan.Encode(out, from) })
	if err != nil {
		return err
	}
	defer snapshot.Release()
	return to(snapshot.Data)
}

func write(filler *codec.Replica, into any, s core.Step) error {
	switch data := s.Data.Data; {
	case s.Snapshot && len(data) == 0:
		filler.Hold()
		return nil
	case s.Snapshot && s.Origin != nil:
		return filler.Restart(data)
	case s.Snapshot:
		return filler.Snapshot(data)
	case replication.IsPacked(data):
		packer, _ := into.(Packer)
		err := unpack(packer, data)
		if err == nil {
			filler.Altered()
		}
		return err
	default:
		return filler.Patch(data)
	}
}
