package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/replication"
)

// An Instance is a *Master or a *Replica.
type Instance interface {
	Ref() Ref
	mailbox() *replication.Mailbox
}

// A Command is a typed message between an object's instances: a [co.Command] that is
// addressed by object and not by node, under the same rules.
type Command[Req, Res any] struct{ name string }

// NewCommand declares a command, named alike on both sides.
func NewCommand[Req, Res any](name string) Command[Req, Res] { return Command[Req, Res]{name} }

func (c Command[Req, Res]) at(id ID, slot uint64) co.Command[Req, Res] {
	return co.NewCommand[Req, Res](replication.CommandName(c.name, id, slot))
}

// Handle sets the command's handler on one instance, until that is closed. A nil handler removes it.
// It runs on a goroutine of its own, so one that uses the object's value needs [co.OnQueue] or a lock.
func (c Command[Req, Res]) Handle(
	on Instance, h func(ctx context.Context, from *co.Peer, req Req) (Res, error), opts ...co.HandleOption,
) {
	box := on.mailbox()
	if h == nil {
		box.Handle(c.name, nil)
		return
	}
	typed := command.NewTyped[Req, Res](c.name)
	if typed.Err != nil {
		box.Node.Config().Logger.Error("command cannot be handled", "command", c.name, "error", typed.Err)
	}
	handler := typed.HandlerWith(func(ctx context.Context, from *node.Peer, req Req) (Res, error) {
		return h(ctx, publicPeer(from), req)
	}, slices.Contains(opts, co.ReuseSlices()))
	box.Handle(c.name, command.With(handler, opts))
}

// Call runs the command on a replica's master, and waits for its result.
// If the master is closed or lost, the error is ErrMasterGone.
func (c Command[Req, Res]) Call(ctx context.Context, from *Replica, req Req) (res Res, err error) {
	master, err := from.driver.Master()
	if err = errors.Join(directory.CheckName(c.name), err); err == nil {
		res, err = c.at(master.ID, replication.MasterSlot).Call(ctx, publicPeer(master.Peer), req)
	}
	if errors.Is(err, co.ErrNoHandler) {
		_, gone := from.driver.Master()
		err = cmp.Or(gone, err)
	}
	return res, c.explain(from, attach.Explain(master.Peer, err))
}

// Send queues the command: from a replica for its master, and from a master for each of its replicas.
func (c Command[Req, Res]) Send(ctx context.Context, from Instance, req Req) error {
	err := directory.CheckName(c.name)
	switch from := from.(type) {
	case *Replica:
		master, gone := from.driver.Master()
		if err = errors.Join(err, gone); err == nil {
			err = attach.Explain(master.Peer, c.at(master.ID, replication.MasterSlot).Send(ctx, req, publicPeer(master.Peer)))
		}
	case *Master:
		slots, closed := from.driver.Slots()
		if err = cmp.Or(closed, err); err != nil {
			break
		}
		for slot, peers := range slots {
			to := make([]*co.Peer, len(peers))
			for i, p := range peers {
				to[i] = publicPeer(p)
			}
			err = errors.Join(err, c.at(from.driver.Entry.ID, slot).Send(ctx, req, to...))
		}
	}
	return c.explain(from, err)
}

func (c Command[Req, Res]) explain(from Instance, err error) error {
	if err != nil {
		return fmt.Errorf("command %q of object %v: %w", c.name, from.Ref().key(), err)
	}
	return nil
}

func (m *Master) mailbox() *replication.Mailbox  { return &m.driver.Mailbox }
func (r *Replica) mailbox() *replication.Mailbox { return &r.driver.Mailbox }
