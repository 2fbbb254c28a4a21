package object

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/service/replication"
)

// A Pushed is a snapshot that a master has sent unasked. It is valid until its handler returns.
type Pushed struct {
	Ref  Ref
	From *co.Peer

	snapshot *[]byte
}

// Decode fills into, a pointer, as Fetch would. To follow the object from there, Map it with [Held].
func (p Pushed) Decode(into any) error {
	plan, value, err := codec.Of(into)
	switch {
	case err != nil:
	case p.snapshot == nil || *p.snapshot == nil:
		err = errors.New("its handler has returned")
	default:
		r := plan.Replica(value, codec.Options{Observer: pushObserver(p)})
		err = r.Snapshot(*p.snapshot)
	}
	if err != nil {
		return fmt.Errorf("decode the push of %v: %w", p.Ref.key(), err)
	}
	return nil
}

// HandlePush sets n's handler for the pushes under a topic, or removes it if h is nil.
// Pushes are handled as a [co.Command]'s Sends are, and in order with them.
func HandlePush(n *co.Node, topic string, h func(ctx context.Context, p Pushed) error, opts ...co.HandleOption) {
	var handler command.Handler
	if h != nil {
		handler = func(ctx context.Context, from *node.Peer, request buffer.Slice, _ *buffer.Buffer) error {
			defer request.Release()
			p, err := replication.ReadPush(request.Data)
			if err != nil {
				return err
			}
			defer func() { p.Snapshot = nil }()
			return h(ctx, Pushed{Ref{p.ID, p.Name, Version(p.Version)}, publicPeer(from), &p.Snapshot})
		}
	}
	command.Of(node.Of(n)).Handle(replication.PushCommand+topic, command.With(handler, opts))
}

func publicPeer(p *node.Peer) *co.Peer { return (*co.Peer)(p.Handle()) }

// Push sends the newest version to each peer's handler for a topic, without a subscription.
// It waits and fails as a [co.Command]'s Send does.
func (m *Master) Push(ctx context.Context, topic string, to ...*co.Peer) error {
	if err := m.sendSnapshot(ctx, replication.PushCommand+topic, to); err != nil {
		return fmt.Errorf("push %v: %w", m.driver.Entry, err)
	}
	return nil
}

// Preload puts the newest version into each peer's cache, as far as Limits.Cache there allows,
// so that a Map of it has nothing to transfer. Through a multicast group it goes out once.
func (m *Master) Preload(ctx context.Context, to ...*co.Peer) error {
	if err := m.sendSnapshot(ctx, replication.PreloadCommand, to); err != nil {
		return fmt.Errorf("preload %v: %w", m.driver.Entry, err)
	}
	return nil
}

func (m *Master) sendSnapshot(ctx context.Context, name string, to []*co.Peer) error {
	if slices.Contains(to, nil) {
		return errors.New("a peer is nil")
	}
	peers := make([]*node.Peer, len(to))
	for i, p := range to {
		if peers[i] = node.PeerOf(p); peers[i].Node() != m.driver.Mailbox.Node {
			return fmt.Errorf("%v is another node's peer", peers[i])
		}
	}
	failed, err := m.driver.Push(ctx, name, peers)
	for i, p := range peers {
		if failed[i] != nil {
			err = errors.Join(err, fmt.Errorf("to %v: %w", p, failed[i]))
		}
	}
	return err
}
