// Package replication drives the state machines of package core: it gives them locks, timers and links,
// and has their snapshots encoded and their steps applied. Package object is its typed face.
//
// A lock here is held only for the core's bookkeeping, so whoever reads a link can take it. Values are
// copied, and the application's code runs, under a wait.Mutex instead. Master.mu and Replica.mu come
// before Service.mu.
package replication

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/service/replication/core"
)

// maxSubscribers bounds one peer's replicas of this node's objects.
const maxSubscribers = 1 << 20

// maxWarnings bounds those about types, whose fields a peer names.
const maxWarnings = 1024

// A Service is the masters and replicas on one node.
type Service struct {
	node     *node.Node
	cache    cache
	replicas attach.Table[*Replica]

	mu          sync.Mutex
	closed      bool
	masters     map[uint64]*Master // by handle, until they are closed and have sent all
	subscribers attach.Index[*subscriber]
	snapshots   map[*node.Peer]*link.Sender
	feeds       attach.Index[*feed]
	slots       slots
	warned      map[any]bool
}

// New returns the service for a node that is starting.
func New(n *node.Node) *Service {
	s := &Service{node: n, masters: map[uint64]*Master{}, snapshots: map[*node.Peer]*link.Sender{}, slots: slots{}}
	s.cache.limit = n.Config().Limits.Cache
	commands := command.Of(n)
	commands.Handle(proposeCommand, s.proposalHandler(false))
	commands.Handle(mergeCommand, s.proposalHandler(true))
	commands.Handle(PreloadCommand, s.onPreload)
	commands.Handle(listCommand.Name, listCommand.Handler(s.onList))
	commands.Handle(versionsCommand.Name, versionsCommand.Handler(s.onVersions))
	return s
}

// Of returns n's objects.
func Of(n *node.Node) *Service { return n.Service(wire.Objects).(*Service) }

// FirstWarning reports whether this is the node's first warning with that key. It allows maxWarnings.
func (s *Service) FirstWarning(key any) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.warned[key] || len(s.warned) >= maxWarnings {
		return false
	}
	if s.warned == nil {
		s.warned = map[any]bool{}
	}
	s.warned[key] = true
	return true
}

// Receive implements node.Service.
func (s *Service) Receive(from *node.Peer, m link.Message) error {
	if m.Kind < core.KindSubscribe || m.Kind > core.KindReceived {
		return nil // of a newer release
	}
	r := wire.Read(m.Data)
	at := attach.Address{Peer: from, Number: r.Uint()}
	switch m.Kind {
	case core.KindChange:
		s.onChange(at, &r, m)
	case core.KindSnapshot, core.KindRankedSnapshot, core.KindEnd, core.KindNewest, core.KindNewer:
		if replica, ok := s.replicas.Get(at); ok {
			replica.receive(at.Number, &r, m)
		}
	case core.KindSubscribe, core.KindResubscribe, core.KindRankedSubscribe:
		if request, replaced := core.ReadRequest(m.Kind, at.Number, &r); r.Err() == nil {
			s.onSubscribe(from, request, replaced)
		}
	default:
		if sub := s.subscriber(at); sub != nil {
			sub.master.receive(sub, m.Kind, &r)
		}
	}
	return r.Err()
}

func (s *Service) subscriber(at attach.Address) *subscriber {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub, _ := s.subscribers.Get(at)
	return sub
}

func (s *Service) onSubscribe(from *node.Peer, request core.Request, ending uint64) {
	at := attach.Address{Peer: from, Number: request.Number}
	s.mu.Lock()
	if _, repeated := s.subscribers.Get(at); repeated {
		s.mu.Unlock()
		return
	}
	var replaced *subscriber
	if ending != 0 {
		replaced, _ = s.subscribers.Get(attach.Address{Peer: from, Number: ending})
	}
	var sub *subscriber
	var refusal error
	switch m := s.masters[request.Handle]; {
	case m == nil:
		refusal = attach.ErrMasterClosed
	case m.suits(from) != nil:
		refusal = m.suits(from)
	case len(s.subscribers.At(from)) >= maxSubscribers && replaced == nil:
		refusal = fmt.Errorf("%w: a node serves %d replicas for one peer", fault.ErrOverloaded, maxSubscribers)
	default:
		sender := s.snapshots[from]
		if sender == nil {
			sender = new(from.NewSender())
			s.snapshots[from] = sender
		}
		sub = m.newSubscriber(sender)
		s.subscribers.Put(at, sub)
	}
	s.mu.Unlock()
	if replaced != nil && (sub == nil || sub.master != replaced.master) {
		replaced.master.receive(replaced, core.KindUnsubscribe, nil)
		replaced = nil
	}
	if sub != nil {
		sub.master.subscribe(sub, from, request, replaced)
	} else {
		from.Notify(core.KindEnd, fault.Append(wire.Fields{}.Uint(at.Number).Uint(0), refusal))
	}
}

// PeerGone implements node.Service.
func (s *Service) PeerGone(p *node.Peer) {
	s.mu.Lock()
	subscribers := s.subscribers.Take(p)
	s.feeds.Take(p)
	delete(s.snapshots, p)
	s.mu.Unlock()
	for _, sub := range subscribers {
		sub.master.receive(sub, core.KindUnsubscribe, nil)
	}
	s.replicas.PeerGone(p)
	s.cache.forget(p)
}

// Close implements node.Service.
func (s *Service) Close() {
	s.mu.Lock()
	s.closed = true
	masters := slices.Collect(maps.Values(s.masters))
	s.mu.Unlock()
	// Replicas first, so that a local one hears of its own end and not its master's.
	for _, r := range s.replicas.Close() {
		r.Close()
	}
	for _, m := range masters {
		m.Close()
		m.flush()
	}
	s.cache.forget(nil)
}
