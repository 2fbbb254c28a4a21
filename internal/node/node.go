// Package node is a node's message plane: its links to its peers, and the services that
// talk over them. Package co is its public face; objects and barriers are services on it.
package node

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/transport/poll"
)

// Config is co.Config, checked and with its defaults filled in.
type Config struct {
	Name        string
	Listen      []connection.Description
	Join        []connection.Description
	Labels      map[string]string
	Connection  connection.Config
	PeerTimeout time.Duration
	Spin        time.Duration
	Limits      Limits
	Logger      *slog.Logger
}

// Limits is co.Limits.
type Limits struct {
	Message, Queue, Backlog, Cache int64
}

// ErrClosed is the error of calls on a closed node.
var ErrClosed = fmt.Errorf("node is closed: %w", net.ErrClosed)

// A Node is one member of a cluster.
type Node struct {
	handle   Handle
	id       uuid.UUID
	cfg      Config
	log      *slog.Logger
	started  time.Time
	ctx      context.Context // ends when Close begins
	cancel   context.CancelFunc
	poller   *poll.Poller
	self     *Peer
	services [wire.Services]Service
	tasks    sync.WaitGroup
	closing  sync.Once

	channels     []*channel // fixed before any link exists
	groupsClosed chan struct{}
	epochs       atomic.Uint64

	advertising sync.Mutex
	gathering   gatherers
	handshakes  atomic.Int32
	complaints  atomic.Int64 // when a stranger was last logged

	mu         sync.Mutex
	closed     bool
	listeners  []connection.Listener
	peers      map[uuid.UUID]*Peer // also those whose link is still being set up
	tags       map[uint64]*Peer    // those that share a group, by their links' tags
	left, lost uint64
	joined     uint64        // counts the peers that have come up
	changed    chan struct{} // closed and replaced when peers changes
	dialling   map[uuid.UUID]chan struct{}
	watchers   map[*Watcher]struct{}
}

// Start listens, and returns once one of the Join addresses has answered.
// It calls prepare before any peer can come.
func Start(ctx context.Context, cfg Config, prepare func(*Node)) (*Node, error) {
	poller, err := poll.New()
	if err != nil {
		return nil, err
	}
	n := &Node{
		id:           uuid.New(),
		cfg:          cfg,
		log:          cfg.Logger.With("node", cfg.Name),
		started:      time.Now(),
		poller:       poller,
		peers:        map[uuid.UUID]*Peer{},
		tags:         map[uint64]*Peer{},
		groupsClosed: make(chan struct{}),
		changed:      make(chan struct{}),
		dialling:     map[uuid.UUID]chan struct{}{},
		watchers:     map[*Watcher]struct{}{},
	}
	n.handle.node = n
	poller.Spin, poller.Flush = cfg.Spin, n.flush
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.startServices()
	n.self = newSelf(n)
	for _, s := range n.services {
		if starter, ok := s.(Starter); ok {
			starter.NodeStarted()
		}
	}
	prepare(n)
	if err = n.listenAll(ctx); err == nil {
		err = n.joinAll(ctx)
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// ID is new with each Start.
func (n *Node) ID() uuid.UUID { return n.id }

// Config is what the node was started with. It must not be changed.
func (n *Node) Config() *Config { return &n.cfg }

// Log is the node's logger.
func (n *Node) Log() *slog.Logger { return n.log }

// Started is when Start was called.
func (n *Node) Started() time.Time { return n.started }

// Context ends when the node begins to close.
func (n *Node) Context() context.Context { return n.ctx }

// Self is the peer through which the node sends to itself.
func (n *Node) Self() *Peer { return n.self }

// Peer returns the connected peer with that id, the node itself for its own, or nil.
func (n *Node) Peer(id uuid.UUID) *Peer {
	if id == n.id {
		return n.self
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.peers[id]; p != nil && p.up() {
		return p
	}
	return nil
}

// Peers lists the connected peers in the order that they joined.
func (n *Node) Peers() []*Peer {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.peersLocked()
}

func (n *Node) peersLocked() []*Peer {
	list := make([]*Peer, 0, len(n.peers))
	for _, p := range n.peers {
		if p.order != 0 {
			list = append(list, p)
		}
	}
	slices.SortFunc(list, func(a, b *Peer) int { return cmp.Compare(a.order, b.order) })
	return list
}

// Wait takes a signal from ready, a channel of capacity one. It first sends what was gathered,
// and reads the node's links on this goroutine while the signal is likely to come soon.
func (n *Node) Wait(ctx context.Context, ready chan struct{}, pace *poll.Pace) error {
	return n.poller.Wait(ctx, ready, pace)
}

// Go runs f on a goroutine that Close waits for, and reports false if the node is closed.
func (n *Node) Go(f func()) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.closed {
		n.tasks.Go(f)
	}
	return !n.closed
}

// bound returns a context that also ends with the node.
func (n *Node) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(n.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// Close delivers what was sent, for at most PeerTimeout, and says goodbye.
func (n *Node) Close() {
	n.closing.Do(func() {
		n.mu.Lock()
		n.closed = true
		listeners := n.listeners
		n.mu.Unlock()

		n.cancel()
		for _, s := range n.services {
			if s != nil {
				s.Close()
			}
		}
		peers := n.Peers()
		// Groups and links share one timeout.
		limit := time.AfterFunc(n.cfg.PeerTimeout, func() {
			for _, p := range peers {
				p.fail(errGoodbye)
			}
		})
		defer limit.Stop()
		n.settleGroups()
		for _, p := range peers {
			p.sayGoodbye()
		}
		n.closeGroups()
		for _, l := range listeners {
			_ = l.Close() // nothing was written to it that could be lost
		}
		n.self.fail(ErrClosed)
		n.tasks.Wait()
		_ = n.poller.Close()
	})
}
