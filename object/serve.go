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
		if sub.peer.Room(s.node.Context(), size) == nil {
			m.state.Lock()
			m.serve(sub)
			m.state.Unlock()
		}
	}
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
	var later []*buffer.Buffer
	if err == nil {
		largest := snapshot.Len()
		if !sub.once {
			later = m.history.after(v)
		}
		for _, change := range later {
			largest = max(largest, change.Len())
		}
		err = sub.peer.Fits(largest)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil || sub.audience == nil {
		m.dismiss(sub, err)
		return
	}
	sub.peer.Post(kindSnapshot, make(wire.Fields, 0, 24).Uint(sub.number).Uint(uint64(v)), buffer.Whole(snapshot))
	if sub.once {
		m.remove(sub)
		return
	}
	for i, change := range later {
		sub.peer.Post(kindChange, wire.Fields{}.Uint(m.entry.Handle).Uint(uint64(v)+uint64(i)+1), buffer.Whole(change))
	}
	sub.served, sub.synced = true, v
	sub.setLive(true)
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
