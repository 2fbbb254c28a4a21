package object

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
)

// These commands carry an object's id, name, version and snapshot.
const (
	preloadCommand = "co:preload"
	pushCommand    = "co:push/" // and the topic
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
		err = plan.Decode(*p.snapshot, value)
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
			ref, snapshot, err := readPush(request.Data)
			if err != nil {
				return err
			}
			defer func() { snapshot = nil }()
			return h(ctx, Pushed{ref, publicPeer(from), &snapshot})
		}
	}
	command.Of(node.Of(n)).Handle(pushCommand+topic, command.With(handler, opts))
}

func publicPeer(p *node.Peer) *co.Peer { return (*co.Peer)(p.Handle()) }

func readPush(request []byte) (ref Ref, snapshot []byte, err error) {
	r := wire.Read(request)
	ref = Ref{ID: r.ID(), Name: r.Text(), Version: Version(r.Uint())}
	return ref, r.Rest(), r.Err()
}

// Push sends the newest version to each peer's handler for a topic, without a subscription.
// It waits and fails as a [co.Command]'s Send does.
func (m *Master) Push(ctx context.Context, topic string, to ...*co.Peer) error {
	if err := m.sendSnapshot(ctx, pushCommand+topic, to); err != nil {
		return fmt.Errorf("push %v: %w", m.entry, err)
	}
	return nil
}

// Preload puts the newest version into each peer's cache, as far as Limits.Cache there allows,
// so that a Map of it has nothing to transfer. Through a multicast group it goes out once.
func (m *Master) Preload(ctx context.Context, to ...*co.Peer) error {
	if err := m.sendSnapshot(ctx, preloadCommand, to); err != nil {
		return fmt.Errorf("preload %v: %w", m.entry, err)
	}
	return nil
}

func (m *Master) sendSnapshot(ctx context.Context, name string, to []*co.Peer) error {
	if slices.Contains(to, nil) {
		return errors.New("a peer is nil")
	}
	peers := make([]*node.Peer, len(to))
	for i, p := range to {
		if peers[i] = node.PeerOf(p); peers[i].Node() != m.service.node {
			return fmt.Errorf("%v is another node's peer", peers[i])
		}
	}
	request, err := m.pushRequest()
	if err != nil {
		return err
	}
	defer request.Release()
	failed := command.Of(m.service.node).Send(ctx, name, request, peers)
	for i, p := range peers {
		if failed[i] != nil {
			err = errors.Join(err, fmt.Errorf("to %v: %w", p, failed[i]))
		}
	}
	return err
}

func (m *Master) pushRequest() (*buffer.Buffer, error) {
	m.state.Lock()
	defer m.state.Unlock()
	if m.history == nil {
		return nil, net.ErrClosed
	}
	snapshot, err := m.encode(m.history.newest)
	if err != nil {
		return nil, err
	}
	defer snapshot.Release()
	request := buffer.Copy(wire.Fields{}.ID(m.entry.ID).Text(m.entry.Name).Uint(uint64(m.history.newest)))
	_, _ = request.Write(snapshot.Data)
	return request, nil
}

func (s *service) onPreload(_ context.Context, from *node.Peer, request buffer.Slice, _ *buffer.Buffer) error {
	defer request.Release()
	ref, snapshot, err := readPush(request.Data)
	if err == nil && len(snapshot) > 0 && from.Err() == nil {
		s.cache.put(cached{ref.ID, from, ref.Version, buffer.Slice{Data: snapshot, Buf: request.Buf}})
	}
	return err
}
