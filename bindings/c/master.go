package main

// #include "private.h"
import "C"

import (
	"context"

	"github.com/collage/collage/object"
)

type master struct {
	scope
	*object.Master
	value    *value
	commands commandNames
}

func newMaster(n *node, m *object.Master, v *value, formerOwner resource) C.collage_master {
	owner := &master{scope: newScope(n.ctx), Master: m, value: v}
	v.pass(formerOwner, owner, false)
	return C.collage_master{id: newHandle(owner)}
}

func (*master) kind() string { return "master" }

func (m *master) close() error {
	m.end(m.kind())
	defer m.value.pass(m, nil, false)
	return m.Close()
}

func stateOf(ref object.Ref, epoch uint64, hasMaster bool) C.collage_state {
	return C.collage_state{id: idOf(ref.ID), version: C.uint64_t(ref.Version), epoch: C.uint64_t(epoch), has_master: C.bool(hasMaster)}
}

//export collage_register
func collage_register(
	h C.collage_node, name *C.const_char, of C.collage_value, options *C.const_master_options, out *C.collage_master,
) C.collage_status {
	return export(func() error {
		n, v := findNode(h), find[*value](of.id)
		need(out, "master")
		var opts []object.RegisterOption
		if name != nil {
			opts = append(opts, object.Name(optionalText(name)))
		}
		if options != nil {
			opts = append(opts, object.Keep(int(options.keep)), object.Epoch(uint64(options.epoch)))
		}
		defer v.reserve(registering)()
		m, err := object.Register(n.Node, &v.Root, opts...)
		if err == nil {
			*out = newMaster(n, m, v, nil)
		}
		return err
	})
}

//export collage_master_commit
func collage_master_commit(h C.collage_master, timeout C.int, version *C.uint64_t) C.collage_status {
	return export(func() error {
		m := find[*master](h.id)
		defer m.value.reserve(reading)()
		return m.wait(timeout, func(ctx context.Context) error {
			made, err := m.Commit(ctx)
			return give(version, C.uint64_t(made), err)
		})
	})
}

//export collage_master_sync
func collage_master_sync(h C.collage_master, which C.uint64_t, timeout C.int, taken *C.size_t) C.collage_status {
	return export(func() error {
		m := find[*master](h.id)
		defer m.value.reserve(syncing)()
		return m.wait(timeout, func(ctx context.Context) error {
			n, err := m.Sync(ctx, object.Version(which))
			return give(taken, C.size_t(n), err)
		})
	})
}

//export collage_master_state
func collage_master_state(h C.collage_master, state *C.collage_state) C.collage_status {
	return export(func() error {
		m := find[*master](h.id)
		return give(need(state, "state"), stateOf(m.Ref(), m.Epoch(), true), nil)
	})
}

//export collage_master_close
func collage_master_close(h C.collage_master) C.collage_status { return closeHandle[*master](h.id) }
