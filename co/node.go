package co

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
)

// An ID names a node. It is new with each Start.
type ID = uuid.UUID

// A Node is this process's member of a cluster. It is safe for concurrent use.
type Node node.Handle

// Start listens and, if cfg has addresses to join, waits until one has answered.
// The context bounds the start only.
func Start(ctx context.Context, cfg Config) (*Node, error) {
	resolved, err := cfg.resolve()
	if err != nil {
		return nil, fmt.Errorf("start node: %w", cfg.reword(err))
	}
	n, err := node.Start(ctx, resolved, addServices)
	if err != nil {
		return nil, fmt.Errorf("start node %q: %w", resolved.Name, cfg.reword(err))
	}
	if f := cfg.secretFile; f.secret == cfg.Secret && f.isRegular() {
		n.Go(func() { f.follow(n) })
	}
	return (*Node)(n.Handle()), nil
}

// ID is what peers know this node by.
func (n *Node) ID() ID { return node.Of(n).ID() }

// Name is Config.Name, or its default.
func (n *Node) Name() string { return node.Of(n).Config().Name }

// Addr is the node's first unicast address, ready for another node's Join.
func (n *Node) Addr() string { return node.Of(n).Addr() }

// Addrs lists all of the node's unicast addresses.
func (n *Node) Addrs() []string { return node.Of(n).Addrs() }

// Listen accepts peers at one more address, and returns it with the port that was bound.
// Links that exist keep their transport.
func (n *Node) Listen(ctx context.Context, address string) (string, error) {
	d, err := connection.Parse(address)
	if err != nil {
		return "", err
	}
	return node.Of(n).Listen(ctx, d)
}

// Unlisten stops accepting peers at one of Addrs. The links that were made there stay.
func (n *Node) Unlisten(address string) error {
	d, err := connection.Parse(address)
	if err != nil {
		return err
	}
	return node.Of(n).Unlisten(d)
}

// Connect returns the node that listens at address. If the two are connected already,
// that is the Peer they have. Unlike Join, it tries once.
//
// If the node also listens on a better transport that works from here, the link uses that:
// rdma, then tcp, then quic, unless its addresses give bandwidths.
func (n *Node) Connect(ctx context.Context, address string) (*Peer, error) {
	d, err := connection.Parse(address)
	if err == nil {
		err = checkDialable(d)
	}
	if err != nil {
		return nil, err
	}
	p, err := node.Of(n).Connect(ctx, d)
	if err != nil {
		return nil, err
	}
	return peerFor(p), nil
}

// ConnectID returns the node with that id, asking this node's peers for the way to it.
func (n *Node) ConnectID(ctx context.Context, id ID) (*Peer, error) {
	if id == n.ID() || id == uuid.Nil {
		return nil, fmt.Errorf("connect to node %v: that is not another node's id", id)
	}
	if p := node.Of(n).Peer(id); p != nil {
		return peerFor(p), nil
	}
	found, err := directory.Of(node.Of(n)).Find(ctx, directory.Key{ID: id})
	if err != nil {
		return nil, fmt.Errorf("connect to node: %w", err)
	}
	if found[0].Kind != directory.Node {
		return nil, fmt.Errorf("connect to node %v: that is the id of the %v", id, found[0].Entry)
	}
	return peerFor(found[0].Peer), nil
}

// Peers lists the connected nodes, in the order that they joined.
func (n *Node) Peers() []*Peer {
	var list []*Peer
	for _, p := range node.Of(n).Peers() {
		list = append(list, peerFor(p))
	}
	return list
}

// Close delivers what was sent, for at most PeerTimeout, and then says goodbye.
// It closes the node's objects, barriers, queues and elections.
func (n *Node) Close() error {
	node.Of(n).Close()
	return nil
}
