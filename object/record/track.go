package record

import (
	"context"
	"errors"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/recfile"
	"github.com/collage/collage/internal/service/replication"
	"github.com/collage/collage/internal/service/replication/core"
	"github.com/collage/collage/object"
)

var errPacked = errors.New("only the application's type can apply its changes")

// A track records one object.
type track struct {
	recorder *Recorder
	node     *co.Node
	number   int
	follow   bool

	replica *object.Replica // nil during a Map
	held    buffer.Slice    // the snapshot of a Map, until the object's id and name are known
	last    object.Ref      // that was written
}

func (t *track) open(ctx context.Context, ref object.Ref, opts ...object.MapOption) (err error) {
	if t.follow {
		opts = append(opts, object.Follow())
	}
	t.replica, err = object.Map(ctx, t.node, ref, replication.Tap(t.take), opts...)
	return err
}

func (t *track) take(s core.Step) error {
	switch data := s.Data.Data; {
	case len(data) == 0: // a successor has gone on from the same version
		return nil
	case t.replica == nil:
		t.held.Release()
		t.held = s.Data.Retain()
		return nil
	case s.Snapshot:
		ref := t.replica.Ref().At(object.Version(s.Version))
		if s.Origin != nil {
			ref.ID = s.Origin.Object
		}
		return t.writeSnapshot(ref, data)
	case replication.IsPacked(data):
		return errPacked
	default:
		t.last.Version = object.Version(s.Version)
		return t.recorder.write(recfile.Record{Kind: recfile.Change, Object: t.number, Version: uint64(s.Version), Data: data})
	}
}

func (t *track) writeSnapshot(ref object.Ref, data []byte) error {
	if ref == t.last {
		return nil
	}
	t.last = ref
	return t.recorder.write(recfile.Record{Kind: recfile.Snapshot, Object: t.number, ID: ref.ID, Name: ref.Name, Version: uint64(ref.Version), Data: data})
}

func (t *track) writeHeld() error {
	snapshot := t.held
	defer snapshot.Release()
	t.held = buffer.Slice{}
	return t.writeSnapshot(t.replica.Ref(), snapshot.Data)
}

func (t *track) run(ctx context.Context) (err error) {
	for err == nil && ctx.Err() == nil {
		switch _, err = t.replica.Sync(ctx, object.Next); {
		case errors.Is(err, errPacked):
			t.close()
			if err = t.open(ctx, t.last.At(object.Head), object.Latest()); err == nil {
				err = t.writeHeld()
			}
		case errors.Is(err, object.ErrGone):
			_, err = t.replica.Sync(ctx, object.Newest)
		}
	}
	if ctx.Err() != nil || errors.Is(err, object.ErrMasterGone) || errors.Is(err, object.ErrNotFound) {
		return nil
	}
	return err
}

func (t *track) close() {
	if t.replica != nil {
		_ = t.replica.Close()
	}
	t.held.Release()
	t.replica, t.held = nil, buffer.Slice{}
}
