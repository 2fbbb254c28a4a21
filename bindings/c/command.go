package main

// #include "private.h"
import "C"

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

// peer finds a node by its id, or waits for a link to one with that name.
func (n *node) peer(ctx context.Context, name string) (*co.Peer, error) {
	if id, err := uuid.Parse(name); err == nil {
		return n.ConnectID(ctx, id)
	}
	var found []*co.Peer
	for _, p := range n.Peers() {
		if p.Name() == name {
			found = append(found, p)
		}
	}
	if len(found) == 1 {
		return found[0], nil
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("%w: %d peers have the name %q; give an id", errInvalid, len(found), name)
	}
	for e := range n.Events(ctx) {
		if e.Kind == co.Joined && e.Peer.Name() == name {
			return e.Peer, nil
		}
	}
	<-ctx.Done() // the node's end is that of its scope
	return nil, fmt.Errorf("no peer has the name %q: %w", name, ctx.Err())
}

// call lets the request and the result be one value.
func call(s scope, timeout C.int, request, result C.collage_value, f func(ctx context.Context, request any) (any, error)) error {
	from, into := optionalValue(request), optionalValue(result)
	defer into.reserve(replacing)()
	if from != into {
		defer from.reserve(reading)()
	}
	return s.wait(timeout, func(ctx context.Context) error {
		res, err := f(ctx, from.Root)
		return give(&into.Root, res, err)
	})
}

//export collage_call
func collage_call(h C.collage_node, peer, command *C.const_char, request, result C.collage_value, timeout C.int) C.collage_status {
	return export(func() error {
		n, peer, command := findNode(h), text(peer, "peer"), co.NewCommand[any, any](text(command, "command"))
		return call(n.scope, timeout, request, result, func(ctx context.Context, request any) (any, error) {
			p, err := n.peer(ctx, peer)
			if err != nil {
				return nil, err
			}
			return command.Call(ctx, p, request)
		})
	})
}

//export collage_send
func collage_send(h C.collage_node, peer, command *C.const_char, request C.collage_value, timeout C.int) C.collage_status {
	return export(func() error {
		n, command := findNode(h), co.NewCommand[any, any](text(command, "command"))
		return call(n.scope, timeout, request, C.collage_value{}, func(ctx context.Context, request any) (any, error) {
			if peer == nil {
				return nil, command.Send(ctx, request, n.Peers()...)
			}
			p, err := n.peer(ctx, optionalText(peer))
			if err != nil {
				return nil, err
			}
			return nil, command.Send(ctx, request, p)
		})
	})
}

//export collage_replica_call
func collage_replica_call(h C.collage_replica, command *C.const_char, request, result C.collage_value, timeout C.int) C.collage_status {
	return export(func() error {
		r, command := find[*replica](h.id), object.NewCommand[any, any](text(command, "command"))
		return call(r.scope, timeout, request, result, func(ctx context.Context, request any) (any, error) {
			return command.Call(ctx, r.Replica, request)
		})
	})
}
