package co

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/transport/poll"
)

// A HandleOption changes how a command is handled. See [OnQueue].
type HandleOption interface{ handleOption() }

// A Command is a typed message, named alike on both sides. Req and Res are plain Go values,
// under the same rules as an object's. It belongs to no node, and is usually a package variable.
type Command[Req, Res any] struct{ *commandType }

type commandType struct {
	name            string
	request, result *codec.Plan
	err             error // why the command can't be used
	pace            poll.Pace
}

// NewCommand declares a command. A bad name, or a type that can't be sent, is an error of each use.
// Names that begin with "co:" are the library's own.
func NewCommand[Req, Res any](name string) Command[Req, Res] {
	request, requestErr := codec.For(reflect.TypeFor[Req]())
	result, resultErr := codec.For(reflect.TypeFor[Res]())
	return Command[Req, Res]{&commandType{
		name: name, request: request, result: result,
		err: errors.Join(directory.CheckName(name), requestErr, resultErr),
	}}
}

// Handle sets the command's handler on n, in place of any earlier one. A nil handler removes it.
//
// Sends from one node are handled one at a time, in the order sent; Calls run side by side.
// A handler may block, call back, map and commit. Its context ends when n closes and,
// for a Call, when the caller gives up or is lost. In a node's first PeerTimeout,
// a command waits for its handler to be set.
func (c Command[Req, Res]) Handle(
	n *Node, h func(ctx context.Context, from *Peer, req Req) (Res, error), opts ...HandleOption,
) {
	if c.commandType == nil {
		panic("co: Handle on a Command that NewCommand did not make")
	}
	if h == nil {
		command.Of(node.Of(n)).Handle(c.name, nil)
		return
	}
	if c.err != nil {
		node.Of(n).Log().Error("command cannot be handled", "command", c.name, "error", c.err)
	}
	handler := func(ctx context.Context, from *node.Peer, request buffer.Slice, result *buffer.Buffer) error {
		var req Req
		err := c.err
		if err == nil {
			err = c.request.Decode(request.Data, unsafe.Pointer(&req))
		}
		request.Release()
		if err != nil {
			return fmt.Errorf("request: %w", err)
		}
		res, err := h(ctx, peerFor(from), req)
		if err != nil || result == nil {
			return err
		}
		return c.result.Encode(result, unsafe.Pointer(&res))
	}
	command.Of(node.Of(n)).Handle(c.name, command.With(handler, opts))
}

// Call runs the command on a peer and waits for its result. The handler's error comes back
// as a [*RemoteError]. Past 1,024 running calls from one node, a peer answers ErrOverloaded.
func (c Command[Req, Res]) Call(ctx context.Context, to *Peer, req Req) (Res, error) {
	var res Res
	request, err := c.encode(unsafe.Pointer(&req), to)
	if err != nil {
		return res, err
	}
	defer request.Release()
	result, err := command.Of(node.PeerOf(to).Node()).Call(ctx, node.PeerOf(to), c.name, request, &c.pace)
	if err == nil {
		err = c.result.Decode(result.Data, unsafe.Pointer(&res))
		result.Release()
	}
	if err == nil {
		return res, nil
	}
	if failure, ok := errors.AsType[*command.HandlerError](err); ok {
		remote := &RemoteError{Peer: to.ID(), Message: failure.Cause.Message}
		err = &fault.Error{Message: remote.Message, Matches: append(failure.Cause.Matches, remote)}
	}
	return res, fmt.Errorf("call %q on %v: %w", c.name, node.PeerOf(to), err)
}

// Send queues the command for each of the peers, and does not wait for it to be handled.
// It does wait while a peer's queue is full. An error names the peers that won't get the
// command; the others do. A handler's error is logged on its own node.
func (c Command[Req, Res]) Send(ctx context.Context, req Req, to ...*Peer) error {
	request, err := c.encode(unsafe.Pointer(&req), to...)
	if err != nil || len(to) == 0 {
		request.Release()
		return err
	}
	defer request.Release()
	peers := make([]*node.Peer, len(to))
	for i, p := range to {
		if peers[i] = node.PeerOf(p); node.PeerOf(p).Node() != peers[0].Node() {
			return fmt.Errorf("send %q: the peers belong to different nodes", c.name)
		}
	}
	var errs []error
	if failed := command.Of(peers[0].Node()).Send(ctx, c.name, request, peers); failed != nil {
		for i, p := range peers {
			if failed[i] != nil {
				errs = append(errs, fmt.Errorf("send %q to %v: %w", c.name, p, failed[i]))
			}
		}
	}
	return errors.Join(errs...)
}

func (c *commandType) encode(req unsafe.Pointer, to ...*Peer) (*buffer.Buffer, error) {
	switch {
	case c == nil:
		return nil, errors.New("the command was not made by NewCommand")
	case c.err != nil:
		return nil, fmt.Errorf("command %q: %w", c.name, c.err)
	case slices.Contains(to, nil):
		return nil, fmt.Errorf("command %q: the peer is nil", c.name)
	}
	request := buffer.Get(0)
	if err := c.request.Encode(request, req); err != nil {
		request.Release()
		return nil, fmt.Errorf("command %q: %w", c.name, err)
	}
	return request, nil
}
