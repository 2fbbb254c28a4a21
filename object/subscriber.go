package object

import (
	"fmt"
	"slices"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/wait"
)

// maxSubscribers bounds one peer's replicas of this node's objects.
const maxSubscribers = 1 << 20

// A subscriber is a replica as its master knows it.
type subscriber struct {
	master *Master
	peer   *node.Peer
	number uint64
	want   Version
	has    Version // of which it needs no snapshot
	mode   mode
	most   uint64 // versions that it may be behind; zero for any number
	slot   uint64
	// A replica of some of a group's members has a feed of its own. Others share the object's.
	selection []string
	feed      uint64

	// Guarded by master.mu.
	audience *audience // nil once it has gone
	served   bool
	live     bool // it is sent each change
	curious  bool // it is told of the next version
	synced   Version
}

func (sub *subscriber) setLive(live bool) {
	switch {
	case live && !sub.live:
		sub.audience.live++
	case !live && sub.live:
		sub.audience.live--
		wait.Signal(sub.master.ready)
	}
	sub.live = live
}

// tellEnd says that no version follows those that were sent.
func (sub *subscriber) tellEnd(err error) {
	var last Version
	if sub.live {
		last = sub.master.Version()
	} else if sub.served {
		last = sub.synced // its snapshot may still be on the way
	}
	sub.tellEndAfter(last, err)
}

func (sub *subscriber) tellEndAfter(last Version, err error) {
	sub.peer.Notify(kindEnd, fault.Append(wire.Fields{}.Uint(sub.number).Uint(uint64(last)), err))
}

func (sub *subscriber) tellNewer() {
	if sub.curious {
		sub.curious = false
		sub.peer.Notify(kindNewer, wire.Fields{}.Uint(sub.number).Uint(sub.master.version.Load()))
	}
}

func (s *service) onSubscribe(from *node.Peer, number uint64, r *wire.Reader) {
	handle := r.Uint()
	sub := &subscriber{
		peer: from, number: number, want: Version(r.Uint()), mode: mode(r.Below(int(modeLatest) + 1)),
		most: r.Uint(), has: Version(r.Uint()), slot: r.Uint(), feed: r.Uint(),
	}
	if r.Bool() {
		sub.selection = append([]string{}, r.Texts(maxSubscribers)...)
	}
	s.mu.Lock()
	l := s.link(from)
	var err error
	switch sub.master = s.masters[handle]; {
	case r.Err() != nil || l.subscribers[number] != nil:
		s.mu.Unlock()
		return
	case sub.master == nil:
		err = errMasterClosed
	case len(l.subscribers) >= maxSubscribers || len(l.unserved) >= maxSubscribers:
		err = fmt.Errorf("%w: a node serves %d replicas for one peer", fault.ErrOverloaded, maxSubscribers)
	default:
		l.subscribers[number] = sub
	}
	s.mu.Unlock()
	if err != nil {
		sub.tellEnd(err)
	} else if sub.master.admit(sub) && !sub.master.serveIfQuick(sub) {
		s.serveLater(l, sub)
	}
}

func (m *Master) admit(sub *subscriber) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.audience, func(a *audience) bool { return a.peer == sub.peer && a.feed == sub.feed })
	if i < 0 {
		i, m.audience = len(m.audience), append(m.audience, &audience{peer: sub.peer, feed: sub.feed, selection: sub.selection})
	}
	sub.audience = m.audience[i]
	sub.audience.subscribers = append(sub.audience.subscribers, sub)
	if m.closed {
		m.dismiss(sub, errMasterClosed)
	}
	return !m.closed
}

func (m *Master) receive(sub *subscriber, kind wire.Kind, r *wire.Reader) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if sub.audience == nil {
		return
	}
	switch kind {
	case kindUnsubscribe:
		m.remove(sub)
	case kindPause:
		sub.served = true
		sub.setLive(false)
	case kindSynced:
		sub.synced = min(max(sub.synced, Version(r.Uint())), m.Version())
		wait.Signal(m.ready)
	case kindAsk:
		sub.peer.Urgent(kindNewest, make(wire.Fields, 0, 32).Uint(sub.number).Uint(r.Uint()).Uint(m.version.Load()))
	}
}

func (m *Master) unsubscribe(sub *subscriber) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.remove(sub)
}

// The methods below are called with m.mu held.

func (m *Master) dismiss(sub *subscriber, err error) {
	if sub.audience != nil {
		sub.tellEnd(err)
		m.remove(sub)
	}
}

func (m *Master) remove(sub *subscriber) {
	a := sub.audience
	if a == nil {
		return
	}
	sub.setLive(false)
	sub.audience = nil
	m.future = without(m.future, sub)
	if a.subscribers = without(a.subscribers, sub); len(a.subscribers) == 0 {
		m.audience = without(m.audience, a)
	}
	m.service.mu.Lock()
	defer m.service.mu.Unlock()
	if l := m.service.links[sub.peer]; l != nil {
		delete(l.subscribers, sub.number)
	}
}

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
