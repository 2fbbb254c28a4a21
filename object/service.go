package object

import (
	"maps"
	"slices"
	"sync"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/wait"
)

// A subscription's number is chosen by the replica's node, and is its messages' first field.
const (
	// To the master.
	kindSubscribe   = wire.ObjectKinds + iota + 1 // subscription, handle, version, mode, most versions behind, version held, slot, feed, selection
	kindUnsubscribe                               // subscription
	kindPause                                     // subscription
	kindSynced                                    // subscription, version
	kindAsk                                       // subscription, ticket

	// To replicas.
	kindSnapshot // subscription, version, value
	kindChange   // feed, version, difference
	kindEnd      // subscription, last version sent, error
	kindNewest   // subscription, ticket, version
	kindNewer    // subscription, version
)

// A mode is what a subscriber is sent after its snapshot.
type mode uint8

const (
	modeFollow mode = iota // each change
	modeOnce               // nothing
	modeLatest             // word of the next version, once
)

// A service is the masters and replicas on one node.
//
// Locks are taken in this order: Master.state, Master.mu or Replica.mu, service.mu.
type service struct {
	node  *node.Node
	cache cache

	mu      sync.Mutex
	closed  bool
	masters map[uint64]*Master // by handle
	links   map[*node.Peer]*peerState
	slots   map[slot]struct{} // that replicas have
}

// A slot tells a node's replicas of one object apart, for commands.
type slot struct {
	object ID
	number uint64
}

// A link is the subscriptions between this node and one peer. service.mu guards it.
type peerState struct {
	// The peer's replicas of masters here.
	subscribers map[uint64]*subscriber
	unserved    []*subscriber
	serving     bool

	// This node's replicas of the peer's masters.
	lastSubscription uint64
	replicas         map[uint64]*Replica
	followers        map[uint64][]*Replica // by feed; replaced, never changed in place
}

func init() {
	node.Provide(wire.Objects, func(n *node.Node) node.Service {
		s := &service{node: n, masters: map[uint64]*Master{}, links: map[*node.Peer]*peerState{}, slots: map[slot]struct{}{}}
		s.cache.limit = n.Config().Limits.Cache
		command.Of(n).Handle(proposeCommand, s.onProposal)
		command.Of(n).Handle(preloadCommand, s.onPreload)
		s.NodeStarted()
		return s
	})
}

func serviceOf(n *node.Node) *service { return n.Service(wire.Objects).(*service) }

func (s *service) link(p *node.Peer) *peerState {
	l := s.links[p]
	if l == nil {
		l = &peerState{subscribers: map[uint64]*subscriber{}, replicas: map[uint64]*Replica{}, followers: map[uint64][]*Replica{}}
		s.links[p] = l
	}
	return l
}

// Receive implements node.Service.
func (s *service) Receive(from *node.Peer, m link.Message) error {
	if m.Kind < kindSubscribe || m.Kind > kindNewer {
		return nil // of a newer release
	}
	r := wire.Read(m.Data)
	number := r.Uint()
	switch m.Kind {
	case kindChange:
		s.onChange(from, number, &r, m)
	case kindSnapshot, kindEnd, kindNewest, kindNewer:
		s.mu.Lock()
		replica := s.link(from).replicas[number]
		s.mu.Unlock()
		if replica != nil {
			replica.receive(number, &r, m)
		}
	case kindSubscribe:
		s.onSubscribe(from, number, &r)
	case kindUnsubscribe, kindPause, kindSynced, kindAsk:
		s.mu.Lock()
		sub := s.link(from).subscribers[number]
		s.mu.Unlock()
		if sub != nil {
			sub.master.receive(sub, m.Kind, &r)
		}
	}
	return r.Err()
}

// PeerGone implements node.Service.
func (s *service) PeerGone(p *node.Peer) {
	s.mu.Lock()
	l := s.link(p)
	delete(s.links, p)
	subscribers, replicas := slices.Collect(maps.Values(l.subscribers)), slices.Collect(maps.Values(l.replicas))
	s.mu.Unlock()
	for _, sub := range subscribers {
		sub.master.unsubscribe(sub)
	}
	for _, r := range replicas {
		r.masterLost(p.Err())
	}
	s.cache.forget(p)
}

// Close implements node.Service.
func (s *service) Close() {
	s.mu.Lock()
	s.closed = true
	masters := slices.Collect(maps.Values(s.masters))
	var replicas []*Replica
	for _, l := range s.links {
		replicas = slices.AppendSeq(replicas, maps.Values(l.replicas))
	}
	s.mu.Unlock()
	// Replicas first, so that a local one hears of its own end and not its master's.
	for _, r := range replicas {
		_ = r.Close()
	}
	for _, m := range masters {
		_ = m.Close()
	}
	s.cache.forget(nil)
}

// show makes a channel of capacity one, which may be nil, ready or not.
func show(changed chan struct{}, ready bool) {
	if ready {
		wait.Signal(changed)
		return
	}
	select {
	case <-changed:
	default:
	}
}
