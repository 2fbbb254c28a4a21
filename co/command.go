package co

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/service/directory"
)

// A HandleOption changes how a command is handled. See [OnQueue] and [ReuseSlices].
type HandleOption interface{ handleOption() }

// ReuseSlices puts a request's large slices of numbers or plain structs, such as pixels, into memory that is
// used again for later requests. The handler may change them, and must copy what it keeps after it has returned.
func ReuseSlices() HandleOption { return reuseOption{} }

type reuseOption struct{}

func (reuseOption) handleOption() {}

// A Command is a typed message, named alike on both sides. Req and Res are plain Go values,
// under the same rules as an object's. It belongs to no node, and is usually a package variable.
type Command[Req, Res any] struct{ typed *command.Typed[Req, Res] }

// NewCommand declares a command. A bad name, or a type that can't be sent, is an error of each use.
// Names that begin with "co:" are the library's own.
func NewCommand[Req, Res any](name string) Command[Req, Res] {
	typed := command.NewTyped[Req, Res](name)
	typed.Err = errors.Join(directory.CheckName(name), typed.Err)
	return Command[Req, Res]{typed}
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
	if c.typed == nil {
		panic("co: Handle on a Command that NewCommand did not make")
	}
	if h == nil {
		command.Of(node.Of(n)).Handle(c.typed.Name, nil)
		return
	}
	if c.typed.Err != nil {
		node.Of(n).Config().Logger.Error("command cannot be handled", "command", c.typed.Name, "error", c.typed.Err)
	}
	handler := c.typed.HandlerWith(func(ctx context.Context, from *node.Peer, req Req) (Res, error) {
		return h(ctx, peerFor(from), req)
	}, slices.Contains(opts, ReuseSlices()))
	command.Of(node.Of(n)).Handle(c.typed.Name, command.With(handler, opts))
}

// Call runs the command on a peer and waits for its result. The handler's error comes back
// as a [*RemoteError]. Past 1,024 running calls from one node, a peer answers ErrOverloaded.
func (c Command[Req, Res]) Call(ctx context.Context, to *Peer, req Req) (Res, error) {
	var res Res
	request, err := c.encode(req, to)
	if err != nil {
		return res, err
	}
	res, err = c.typed.Call(ctx, node.PeerOf(to), request)
	if err == nil {
		return res, nil
	}
	if failure, ok := errors.AsType[*command.HandlerError](err); ok {
		remote := &RemoteError{Peer: to.ID(), Message: failure.Cause.Message}
		err = &fault.Error{Message: remote.Message, Matches: append(failure.Cause.Matches, remote)}
	}
	return res, fmt.Errorf("call %q on %v: %w", c.typed.Name, node.PeerOf(to), err)
}

// Send queues the command for each of the peers, and does not wait for it to be handled.
// It does wait while a peer's queue is full. An error names the peers that won't get the
// command; the others do. A handler's error is logged on its own node.
func (c Command[Req, Res]) Send(ctx context.Context, req Req, to ...*Peer) error {
	request, err := c.encode(req, to...)
	if err != nil || len(to) == 0 {
		request.Release()
		return err
	}
	defer request.Release()
	peers := make([]*node.Peer, len(to))
	for i, p := range to {
		if peers[i] = node.PeerOf(p); node.PeerOf(p).Node() != peers[0].Node() {
			return fmt.Errorf("send %q: the peers belong to different nodes", c.typed.Name)
		}
	}
	var errs []error
	if failed := command.Of(peers[0].Node()).Send(ctx, c.typed.Name, request, peers); failed != nil {
		for i, p := range peers {
			if failed[i] != nil {
				errs = append(errs, fmt.Errorf("send %q to %v: %w", c.typed.Name, p, failed[i]))
			}
		}
	}
	return errors.Join(errs...)
}

func (c Command[Req, Res]) encode(req Req, to ...*Peer) (*buffer.Buffer, error) {
	switch {
	case c.typed == nil:
		return nil, errors.New("the command was not made by NewCommand")
	case slices.Contains(to, nil):
		return nil, fmt.Errorf("command %q: the peer is nil", c.typed.Name)
	}
	request, err := c.typed.Encode(req)
	if err != nil {
		return nil, fmt.Errorf("command %q: %w", c.typed.Name, err)
	}
	return request, nil
}
