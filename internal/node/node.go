// Package node is a member of a cluster: it listens, dials and keeps track of its peers, and passes
// their messages to its services. Package co is its public face.
package node

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fanout"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/secure"
)

// Config is co.Config, checked and with its defaults filled in.
type Config struct {
	Name           string
	Listen         []connection.Description
	Advertise      []connection.Description // without a transport, one stands for all
	Join           []connection.Description
	Labels         map[string]string
	Connection     connection.Config
	SecretOverlap  time.Duration
	PeerTimeout    time.Duration
	Spin           time.Duration
	NoSharedMemory bool
	Limits         Limits
	Logger         *slog.Logger
}

// Limits is co.Limits.
type Limits struct {
	Message, Queue, Backlog, Cache int64
}

// ErrClosed is the error of calls on a closed node.
var ErrClosed = fault.ErrClosed

// A Node is one member of a cluster.
type Node struct {
	handle  Handle
	id      uuid.UUID
	cfg     Config
	log     *slog.Logger
	logs    *logQueue
	started time.Time
	ctx     context.Context // ends when Close begins
	cancel  context.CancelFunc
	keyring *secure.Keyring // nil without a secret
	links   *link.Host
	fanout  *fanout.Fanout
	self    *Peer
	tasks   sync.WaitGroup
	closing sync.Once

	services []Service
	byID     [wire.Services]Service

	advertising sync.Mutex
	following   sync.Once
	handshakes  atomic.Int32
	complaints  atomic.Int64 // when the next warning about a stranger is due

	mu         sync.Mutex
	closed     bool
	listeners  []*listener         // replaced, and never changed
	peers      map[uuid.UUID]*Peer // also those whose link is still being set up
	left, lost uint64
	departures []Departure
	joined     uint64        // counts the peers that have come up
	changed    chan struct{} // closed and replaced when peers changes
	dialling   map[uuid.UUID]chan struct{}
	unreached  map[uuid.UUID]*failure
	watchers   map[*Watcher]struct{}
}

// Start listens, and returns once one of the Join addresses has answered.
// It calls addServices before any peer can come.
func Start(ctx context.Context, cfg Config, addServices func(*Node)) (_ *Node, err error) {
	n := &Node{
		id:        uuid.New(),
		cfg:       cfg,
		logs:      new(logQueue),
		started:   time.Now(),
		peers:     map[uuid.UUID]*Peer{},
		changed:   make(chan struct{}),
		dialling:  map[uuid.UUID]chan struct{}{},
		unreached: map[uuid.UUID]*failure{},
		watchers:  map[*Watcher]struct{}{},
	}
	n.handle.node = n
	if secret := cfg.Connection.Secret; secret != "" {
		if n.keyring, err = secure.NewKeyring(secret); err != nil {
			return nil, err
		}
	}
	n.cfg.Logger = cfg.Logger.With("node", cfg.Name)
	n.log, n.cfg.Connection.Logger = n.logs.logger(n.cfg.Logger), n.logs.logger(cfg.Logger)
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.links, err = link.NewHost(n.ctx, link.Config{Timeout: cfg.PeerTimeout, Spin: cfg.Spin, Message: cfg.Limits.Message, Queue: cfg.Limits.Queue})
	if err != nil {
		n.cancel()
		return nil, err
	}
	n.fanout = fanout.New(fanout.Config{
		ID: n.id, Name: cfg.Name, Connection: n.cfg.Connection, Timeout: cfg.PeerTimeout, Host: n.links, Log: n.log,
	})
	addServices(n)
	n.self = newPeer(n, n.hello())
	n.tasks.Go(n.self.Run)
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

// Log never waits for the application's handler, so it may be used under any lock. Config().Logger does.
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

// Turnover counts the peers that have joined, said goodbye, and been lost.
func (n *Node) Turnover() (joined, left, lost uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.joined, n.left, n.lost
}

// Links is what the node's links share.
func (n *Node) Links() *link.Host { return n.links }

// Fanout sends to many peers at once.
func (n *Node) Fanout() *fanout.Fanout { return n.fanout }

// Wait is that of [link.Host].
func (n *Node) Wait(ctx context.Context, ready chan struct{}, pace *poll.Pace) error {
	return n.links.Wait(ctx, ready, pace)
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
		for _, p := range n.Peers() {
			p.Unlimit()
		}
		for _, s := range n.services {
			s.Close()
		}
		peers := n.Peers()
		// Groups and links share one timeout.
		limit := time.AfterFunc(n.cfg.PeerTimeout, func() {
			for _, p := range peers {
				p.Fail(link.ErrGoodbye)
			}
		})
		defer limit.Stop()
		n.fanout.Settle()
		for _, p := range peers {
			p.sayGoodbye()
		}
		n.fanout.Close()
		for _, l := range listeners {
			_ = l.Close() // nothing was written to it that could be lost
		}
		n.self.Fail(ErrClosed)
		n.tasks.Wait()
		_ = n.links.Close()
		n.logs.flush(n.cfg.PeerTimeout)
	})
}
