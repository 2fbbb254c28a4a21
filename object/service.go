package object

import (
	"maps"
	"slices"
	"sync"

	"github.com/collage/collage/internal/command"
	"github.com/collage/collage/internal/plane"
	"github.com/collage/collage/internal/poll"
	"github.com/collage/collage/internal/wire"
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
	node  *plane.Node
	cache cache

	mu      sync.Mutex
	closed  bool
	masters map[uint64]*Master // by handle
	links   map[*plane.Peer]*link
	slots   map[slot]struct{} // that replicas have
}

// A slot tells a node's replicas of one object apart, for commands.
type slot struct {
	object ID
	number uint64
}

// A link is the subscriptions between this node and one peer. service.mu guards it.
type link struct {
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
	plane.Provide(wire.Objects, func(n *plane.Node) plane.Service {
		s := &service{node: n, masters: map[uint64]*Master{}, links: map[*plane.Peer]*link{}, slots: map[slot]struct{}{}}
		s.cache.limit = n.Config().Limits.Cache
		command.Of(n).Handle(proposeCommand, s.onProposal)
		command.Of(n).Handle(preloadCommand, s.onPreload)
		return s
	})
}

func serviceOf(n *plane.Node) *service { return n.Service(wire.Objects).(*service) }

func (s *service) link(p *plane.Peer) *link {
	l := s.links[p]
	if l == nil {
		l = &link{subscribers: map[uint64]*subscriber{}, replicas: map[uint64]*Replica{}, followers: map[uint64][]*Replica{}}
		s.links[p] = l
	}
	return l
}

// Receive implements plane.Service.
func (s *service) Receive(from *plane.Peer, m plane.Message) error {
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

// PeerGone implements plane.Service.
func (s *service) PeerGone(p *plane.Peer) {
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

// Close implements plane.Service.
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
		poll.Signal(changed)
		return
	}
	select {
	case <-changed:
	default:
	}
}
