package record

import (
	"context"
	"errors"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/encoding/recfile"
	"github.com/collage/collage/internal/service/replication"
	"github.com/collage/collage/internal/service/replication/core"
	"github.com/collage/collage/object"
)

// maxSkipped is how many versions that a recorder has skipped are filled with the one after them.
// After a wider gap, as after a failover, the object gets a new master.
const maxSkipped = 64

// A badRecord has the right checksum, and does not fit what came before.
type badRecord struct{ error }

// played is one object of a recording.
type played struct {
	ref    object.Ref
	graph  bool
	value  replication.Playback
	master *object.Master // nil while it is not registered
}

func (o *played) label() string { return object.Ref{Name: o.ref.Name, Version: o.ref.Version}.String() }

// take leaves the object without its master if that can't go on to the record's version.
func (o *played) take(ctx context.Context, r recfile.Record) (err error) {
	to := object.Version(r.Version)
	if r.Kind == recfile.Change && to == o.ref.Version+1 && o.master != nil {
		return o.commit(ctx, r.Data, to)
	}
	if r.Kind == recfile.Snapshot && r.ID == o.ref.ID && to > o.ref.Version && to-o.ref.Version <= maxSkipped && o.master != nil {
		return o.commit(ctx, codec.Replace(r.Data), to)
	}
	o.close()
	if r.Kind == recfile.Change {
		err = o.value.Document.Apply(r.Data)
	} else if doc, bad := codec.NewDocument(r.Data); bad != nil {
		err = bad
	} else {
		o.value.Document, o.ref.ID, o.ref.Name, o.graph = doc, r.ID, r.Name, codec.IsGraph(r.Data)
	}
	if err != nil {
		return badRecord{err}
	}
	o.ref.Version = to
	return nil
}

func (o *played) commit(ctx context.Context, change []byte, to object.Version) (err error) {
	for o.value.Change = change; o.ref.Version < to && err == nil; {
		o.ref.Version, err = o.master.Commit(ctx)
	}
	if o.value.Change = nil; errors.Is(err, replication.ErrDamaged) {
		return badRecord{err}
	}
	return err
}

func (o *played) register(n *co.Node, cfg PlayConfig) (err error) {
	opts := []object.RegisterOption{object.Keep(cfg.Keep)}
	if o.ref.Name != "" {
		opts = append(opts, object.Name(o.ref.Name), object.Epoch(cfg.Epoch))
	}
	if o.graph {
		opts = append(opts, object.Graph())
	}
	o.value.Identity = replication.Identity{ID: o.ref.ID, First: core.Version(o.ref.Version)}
	if o.master, err = object.Register(n, &o.value, opts...); err == nil {
		o.ref = o.master.Ref()
	}
	return err
}

func (o *played) close() {
	if o.master != nil {
		_ = o.master.Close()
		o.master = nil
	}
}
