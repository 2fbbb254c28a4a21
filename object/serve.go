package object

import (
	"slices"
	"time"

	"github.com/collage/collage/internal/buffer"
	"github.com/collage/collage/internal/plane"
	"github.com/collage/collage/internal/wire"
)

// Replicas that map within this time of each other share one encoding of a large snapshot.
const snapshotLife = time.Second

// A sharedSnapshot is the last large snapshot that was sent. Master.state guards it.
type sharedSnapshot struct {
	version Version
	data    *buffer.Buffer
	expiry  *time.Timer
}

func (s *sharedSnapshot) drop() {
	if s.data != nil {
		s.data.Release()
		s.expiry.Stop()
		*s = sharedSnapshot{}
	}
}

// serveIfQuick serves sub on the goroutine that reads its link, if that holds nobody up.
func (m *Master) serveIfQuick(sub *subscriber) bool {
	if !m.state.TryLock() {
		return false
	}
	defer m.state.Unlock()
	quick := m.size <= plane.Small && sub.peer.HasRoom(m.size) &&
		(m.history == nil || m.history.resolve(sub.want) >= m.history.newest)
	if quick {
		m.serve(sub)
	}
	return quick
}

// serveLater queues sub for its link's goroutine, which encodes no faster than the peer reads.
func (s *service) serveLater(l *link, sub *subscriber) {
	s.mu.Lock()
	l.unserved = append(l.unserved, sub)
	start := !l.serving
	l.serving = true
	s.mu.Unlock()
	if start {
		s.node.Go(func() { s.serveAll(l) })
	}
}

func (s *service) serveAll(l *link) {
	for {
		s.mu.Lock()
		if l.serving = len(l.unserved) > 0; !l.serving {
			l.unserved = nil
			s.mu.Unlock()
			return
		}
		sub := l.unserved[0]
		l.unserved = l.unserved[1:]
		s.mu.Unlock()

		m := sub.master
		m.state.Lock()
		size := m.size
		m.state.Unlock()
		if size > plane.Small && sub.peer.SharesGroup() {
			m.awaitCompany(sub, size)
		}
		if sub.peer.Room(s.node.Context(), size) == nil {
			m.state.Lock()
			m.serve(sub)
			m.state.Unlock()
		}
	}
}

// awaitCompany holds a large snapshot back for a moment, as tiles that start together map
// together and can share one multicast. It waits a fraction of the time that a second send would take.
func (m *Master) awaitCompany(sub *subscriber, size int) {
	const gigabit = 125 << 20
	m.mu.Lock()
	wanted := sub.audience != nil && !sub.served
	m.mu.Unlock()
	if wanted {
		time.Sleep(min(time.Duration(size)*(time.Second/gigabit)/2, 100*time.Millisecond))
	}
}

// company lists sub, and those on other nodes who wait for the same snapshot and have room for it.
// The caller holds both of m's locks.
func (m *Master) company(sub *subscriber, size int) []*subscriber {
	list := []*subscriber{sub}
	for _, a := range m.audience {
		if size <= plane.Small || !a.peer.SharesGroup() || !a.peer.HasRoom(size) {
			continue
		}
		for _, other := range a.subscribers {
			if other != sub && !other.served && m.history.resolve(other.want) == m.history.resolve(sub.want) {
				list = append(list, other)
			}
		}
	}
	return list
}

// serveFuture serves those who waited for the version just made. The caller holds m.state.
func (m *Master) serveFuture() {
	m.mu.Lock()
	var due []*subscriber
	m.future = slices.DeleteFunc(m.future, func(sub *subscriber) bool {
		if sub.want == m.history.newest {
			due = append(due, sub)
		}
		return sub.want == m.history.newest
	})
	m.mu.Unlock()
	for _, sub := range due {
		m.serve(sub)
	}
}

// serve sends sub the version that it wants, and those since. The caller holds m.state.
func (m *Master) serve(sub *subscriber) {
	if m.history == nil {
		return // Close has dismissed it
	}
	v := m.history.resolve(sub.want)
	m.mu.Lock()
	wanted := sub.audience != nil && !sub.served
	if wanted && v > m.history.newest {
		m.future, wanted = append(m.future, sub), false
	}
	m.mu.Unlock()
	if !wanted {
		return
	}

	snapshot, err := m.encode(v)
	defer snapshot.Release()
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.dismiss(sub, err)
		return
	}
	var to []plane.Recipient
	for _, sub := range m.company(sub, snapshot.Len()) {
		if m.start(sub, v, snapshot.Len()) {
			to = append(to, plane.Recipient{Peer: sub.peer, Number: sub.number})
		}
	}
	m.service.node.Broadcast(kindSnapshot, to, make(wire.Fields, 0, 16).Uint(uint64(v)), buffer.Whole(snapshot))
}

// start sends sub the versions after v, and reports whether it is to get the snapshot of v.
func (m *Master) start(sub *subscriber, v Version, size int) bool {
	var later []*buffer.Buffer
	if !sub.once {
		later = m.history.after(v)
	}
	for _, change := range later {
		size = max(size, change.Len())
	}
	if err := sub.peer.Fits(size); err != nil || sub.audience == nil {
		m.dismiss(sub, err)
		return false
	}
	if sub.served, sub.synced = true, v; sub.once {
		m.remove(sub)
		return true
	}
	for i, change := range later {
		sub.peer.Post(kindChange, wire.Fields{}.Uint(m.entry.Handle).Uint(uint64(v)+uint64(i)+1), buffer.Whole(change))
	}
	sub.setLive(true)
	return true
}

// encode returns a snapshot of v, which the caller releases.
func (m *Master) encode(v Version) (*buffer.Buffer, error) {
	if m.snapshot.data != nil && m.snapshot.version == v {
		return m.snapshot.data.Retain(), nil
	}
	data, err := m.history.snapshot(v)
	if err != nil {
		return nil, err
	}
	if v == m.history.newest {
		m.size = data.Len()
	}
	if data.Len() > plane.Small {
		m.snapshot.drop()
		m.snapshot = sharedSnapshot{v, data.Retain(), time.AfterFunc(snapshotLife, func() {
			m.state.Lock()
			defer m.state.Unlock()
			if m.snapshot.data == data {
				m.snapshot.drop()
			}
		})}
	}
	return data, nil
}
