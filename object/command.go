package object

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/service/directory"
)

// An Instance is a *Master or a *Replica.
type Instance interface {
	Ref() Ref
	mailbox() *mailbox
}

// A Command is a typed message between an object's instances: a [co.Command] that is
// addressed by object and not by node, under the same rules.
type Command[Req, Res any] struct{ name string }

// NewCommand declares a command, named alike on both sides.
func NewCommand[Req, Res any](name string) Command[Req, Res] { return Command[Req, Res]{name} }

// masterSlot addresses a master. A node's replicas of one object have the slots from 1.
const masterSlot = 0

func (c Command[Req, Res]) at(id ID, slot uint64) (co.Command[Req, Res], string) {
	name := fmt.Sprintf("%s@%v/%d", c.name, id, slot)
	return co.NewCommand[Req, Res](name), name
}

// Handle sets the command's handler on one instance, until that is closed. A nil handler removes it.
// It runs on a goroutine of its own, so one that uses the object's value needs [co.OnQueue] or a lock.
func (c Command[Req, Res]) Handle(
	on Instance, h func(ctx context.Context, from *co.Peer, req Req) (Res, error), opts ...co.HandleOption,
) {
	box := on.mailbox()
	box.mu.Lock()
	defer box.mu.Unlock()
	if box.closed {
		return
	}
	cmd, name := c.at(on.Ref().ID, box.slot)
	if box.names == nil {
		box.names = map[string]struct{}{}
	}
	box.names[name] = struct{}{}
	cmd.Handle((*co.Node)(box.node.Handle()), h, opts...)
}

// Call runs the command on a replica's master, and waits for its result.
// If the master is closed or lost, the error is ErrMasterGone.
func (c Command[Req, Res]) Call(ctx context.Context, from *Replica, req Req) (res Res, err error) {
	if err = errors.Join(directory.CheckName(c.name), from.usable()); err == nil {
		cmd, _ := c.at(from.entry.ID, masterSlot)
		res, err = cmd.Call(ctx, publicPeer(from.peer), req)
	}
	if errors.Is(err, co.ErrNoHandler) && from.usable() != nil {
		err = from.usable()
	}
	return res, c.explain(from, from.explain(err))
}

// Send queues the command: from a replica for its master, and from a master for each of its replicas.
func (c Command[Req, Res]) Send(ctx context.Context, from Instance, req Req) error {
	err := directory.CheckName(c.name)
	switch from := from.(type) {
	case *Replica:
		if err = errors.Join(err, from.usable()); err == nil {
			cmd, _ := c.at(from.entry.ID, masterSlot)
			err = from.explain(cmd.Send(ctx, req, publicPeer(from.peer)))
		}
	case *Master:
		slots, open := from.slots()
		if !open {
			err = net.ErrClosed
		}
		if err != nil {
			break
		}
		for slot, peers := range slots {
			cmd, _ := c.at(from.entry.ID, slot)
			err = errors.Join(err, cmd.Send(ctx, req, peers...))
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

// slots lists the nodes that have a replica in each slot.
func (m *Master) slots() (slots map[uint64][]*co.Peer, open bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	slots = map[uint64][]*co.Peer{}
	for _, a := range m.audience {
		for _, sub := range a.subscribers {
			if sub.served && sub.mode != modeOnce {
				slots[sub.slot] = append(slots[sub.slot], publicPeer(a.peer))
			}
		}
	}
	return slots, !m.closed
}

// A mailbox is the commands that an instance handles.
type mailbox struct {
	node *node.Node
	slot uint64

	mu     sync.Mutex
	closed bool
	names  map[string]struct{}
}

func (m *Master) mailbox() *mailbox  { return &m.box }
func (r *Replica) mailbox() *mailbox { return &r.box }

func (b *mailbox) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	for name := range b.names {
		command.Of(b.node).Handle(name, nil)
	}
	b.names = nil
}
