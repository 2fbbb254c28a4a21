package main

// #include "private.h"
import "C"

import (
	"context"
	"slices"
	"unsafe"

	"github.com/collage/collage/object"
)

type replica struct {
	scope
	*object.Replica
	node   *node
	value  *value
	tracks bool
}

func (*replica) kind() string { return "replica" }

func (r *replica) close() error {
	r.end(r.kind())
	defer r.value.pass(r, nil, false)
	return r.Close()
}

func refOf(reference *C.const_char) (ref object.Ref) {
	if err := ref.Set(text(reference, "reference")); err != nil {
		refuse(errInvalid, "%v", err)
	}
	return ref
}

// chosen returns the option of each bit of flags.
func chosen[O any](flags C.uint, options ...O) (opts []O) {
	if flags>>len(options) != 0 {
		refuse(errInvalid, "the flags %#x have a bit that this function does not take", flags)
	}
	for bit, option := range options {
		if flags>>bit&1 == 1 {
			opts = append(opts, option)
		}
	}
	return opts
}

//export collage_fetch
func collage_fetch(h C.collage_node, reference *C.const_char, into C.collage_value, timeout C.int, version *C.uint64_t) C.collage_status {
	return export(func() error {
		n, ref, v := findNode(h), refOf(reference), find[*value](into.id)
		defer v.reserve(replacing)()
		return n.wait(timeout, func(ctx context.Context) error {
			fetched, err := object.Fetch(ctx, n.Node, ref, &v.Root)
			return give(version, C.uint64_t(fetched), err)
		})
	})
}

//export collage_map
func collage_map(
	h C.collage_node, reference *C.const_char, into C.collage_value, flags C.uint, timeout C.int, out *C.collage_replica,
) C.collage_status {
	return export(func() error {
		n, ref, v := findNode(h), refOf(reference), find[*value](into.id)
		need(out, "replica")
		opts := chosen(flags, object.Follow(), object.Standby(), object.Writable(), object.TrackChanges(), object.Latest())
		defer v.reserve(replacing)()
		return n.wait(timeout, func(ctx context.Context) error {
			mapped, err := object.Map(ctx, n.Node, ref, &v.Root, opts...)
			if err == nil {
				r := &replica{newScope(n.ctx), mapped, n, v, flags&C.COLLAGE_TRACK_CHANGES != 0}
				v.pass(nil, r, flags&C.COLLAGE_WRITABLE == 0)
				out.id = newHandle(r)
			}
			return err
		})
	})
}

//export collage_replica_sync
func collage_replica_sync(h C.collage_replica, version C.uint64_t, timeout C.int, reached *C.uint64_t) C.collage_status {
	return export(func() error {
		r := find[*replica](h.id)
		defer r.value.reserve(syncing)()
		return r.wait(timeout, func(ctx context.Context) error {
			at, err := r.Sync(ctx, object.Version(version))
			return give(reached, C.uint64_t(at), err)
		})
	})
}

//export collage_replica_changes
func collage_replica_changes(h C.collage_replica, changes **C.const_change, count *C.size_t) C.collage_status {
	return export(func() error {
		r := find[*replica](h.id)
		need(changes, "changes")
		need(count, "count")
		if !r.tracks {
			refuse(errInvalid, "the replica was mapped without COLLAGE_TRACK_CHANGES")
		}
		return r.value.use(reading, func() error {
			v := &r.value.views
			if v.changes == nil {
				v.changes = r.listChanges(v)
			}
			*changes, *count = unsafe.SliceData(v.changes), C.size_t(len(v.changes))
			return nil
		})
	})
}

func (r *replica) listChanges(v *views) []C.collage_change {
	changes := slices.Collect(r.Changes())
	list := allocate[C.collage_change](v, len(changes))
	for i, c := range changes {
		list[i] = C.collage_change{kind: C.collage_change_kind(c.Kind), path: v.text(r.value.ChangePath(c.Path))}
		if c.Ranges != nil {
			ranges := allocate[C.collage_range](v, len(c.Ranges))
			for k, written := range c.Ranges {
				ranges[k] = C.collage_range{from: C.size_t(written.From), to: C.size_t(written.To)}
			}
			list[i].ranges, list[i].range_count = unsafe.SliceData(ranges), C.size_t(len(ranges))
		}
	}
	return list
}

//export collage_replica_commit
func collage_replica_commit(h C.collage_replica, timeout C.int) C.collage_status {
	return export(func() error {
		r := find[*replica](h.id)
		defer r.value.reserve(reading)()
		return r.wait(timeout, r.Commit)
	})
}

//export collage_replica_promote
func collage_replica_promote(h C.collage_replica, epoch C.uint64_t, timeout C.int, out *C.collage_master) C.collage_status {
	return export(func() error {
		r := find[*replica](h.id)
		need(out, "master")
		defer r.value.reserve(syncing)()
		return r.wait(timeout, func(ctx context.Context) error {
			m, err := r.Promote(ctx, uint64(epoch))
			if err == nil {
				*out = newMaster(r.node, m, r.value, r)
				r.end("promoted replica")
			}
			return err
		})
	})
}

//export collage_replica_state
func collage_replica_state(h C.collage_replica, state *C.collage_state) C.collage_status {
	return export(func() error {
		r := find[*replica](h.id)
		return give(need(state, "state"), stateOf(r.Ref(), r.Epoch(), r.HasMaster()), nil)
	})
}

//export collage_replica_close
func collage_replica_close(h C.collage_replica) C.collage_status { return closeHandle[*replica](h.id) }
