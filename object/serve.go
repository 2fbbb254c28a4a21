package object

import (
	"slices"
	"time"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fanout"
	"github.com/collage/collage/internal/link"
)

// Replicas that map within this time of each other share one encoding of a large snapshot.
const snapshotLife = time.Second

// A sharedSnapshot is the last large snapshot that was sent. Master.state guards it.
type sharedSnapshot struct {
	version Version
	data    buffer.Slice
	expiry  *time.Timer
}

func (s *sharedSnapshot) drop() {
	if s.expiry != nil {
		s.data.Release()
		s.expiry.Stop()
		*s = sharedSnapshot{}
	}
}

// cost is about how many bytes it takes to serve sub. The caller holds m.state.
func (m *Master) cost(sub *subscriber) int {
	if m.history == nil || m.history.resolve(sub.want) == sub.has {
		return 0
	}
	return m.size
}

// serveIfQuick serves sub on the goroutine that reads its link, if that holds nobody up.
func (m *Master) serveIfQuick(sub *subscriber) bool {
	if !m.state.TryLock() {
		return false
	}
	defer m.state.Unlock()
	cost := m.cost(sub)
	quick := cost <= link.Small && sub.peer.HasRoom(cost) &&
		(m.history == nil || m.history.resolve(sub.want) >= m.history.newest)
	if quick {
		m.serve(sub)
	}
	return quick
}

// serveLater queues sub for its link's goroutine, which encodes no faster than the peer reads.
func (s *service) serveLater(l *peerState, sub *subscriber) {
	s.mu.Lock()
	l.unserved = append(l.unserved, sub)
	start := !l.serving
	l.serving = true
	s.mu.Unlock()
	if start {
		s.node.Go(func() { s.serveAll(l) })
	}
}

func (s *service) serveAll(l *peerState) {
	for {
		s.mu.Lock()
		if l.serving = len(l.unserved) > 0; !l.serving {
			l.unserved = nil
			s.mu.Unlock()
			return
		}
		sub := l.unserved[0]
		l.unserved = l.unserved[1:]
		alone := len(l.unserved) == 0
		s.mu.Unlock()

		m := sub.master
		m.state.Lock()
		cost := m.cost(sub)
		m.state.Unlock()
		if cost > link.Small && sub.peer.SharesGroup() && (alone || cost > 1<<20) {
			m.awaitCompany(sub, cost)
		}
		if sub.peer.Room(s.node.Context(), cost) == nil {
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
func (m *Master) company(sub *subscriber, v Version, size int) []*subscriber {
	list := []*subscriber{sub}
	for _, a := range m.audience {
		if size <= link.Small || !a.peer.SharesGroup() || !a.peer.HasRoom(size) || !slices.Equal(a.selection, sub.selection) {
			continue
		}
		for _, other := range a.subscribers {
			if other != sub && !other.served && other.has != v && m.history.resolve(other.want) == v {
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

	var snapshot buffer.Slice // stays empty for a version that the replica has
	err := m.history.checkKept(v)
	if err == nil && v != sub.has {
		if snapshot, err = m.encode(v); err == nil && sub.selection != nil {
			all := snapshot
			snapshot, err = narrowed(codec.NarrowValue, all.Data, sub.selection)
			all.Release()
		}
	}
	defer snapshot.Release()
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.dismiss(sub, err)
		return
	}
	to := make([]fanout.Recipient, 0, 16)
	for _, sub := range m.company(sub, v, len(snapshot.Data)) {
		if err := m.start(sub, v, len(snapshot.Data)); err != nil || sub.audience == nil {
			m.dismiss(sub, err)
			continue
		}
		if to = append(to, fanout.Recipient{Room: sub.peer.Overdraw(len(snapshot.Data)), Number: sub.number}); sub.mode == modeOnce {
			m.remove(sub)
		}
	}
	m.service.node.Fanout().Send(kindSnapshot, to, make(wire.Fields, 0, 16).Uint(uint64(v)), snapshot)
}

func narrowed(narrow func(*buffer.Buffer, []byte, []string) error, data []byte, selection []string) (buffer.Slice, error) {
	return encoded(func(out *buffer.Buffer) error { return narrow(out, data, selection) })
}

// start sends sub what follows the snapshot of v, which has size bytes.
func (m *Master) start(sub *subscriber, v Version, size int) error {
	if err := sub.peer.Fits(size); err != nil || sub.audience == nil {
		return err
	}
	sub.served, sub.synced = true, v
	if sub.mode != modeFollow {
		if sub.curious = sub.mode == modeLatest; v < m.history.newest {
			sub.tellNewer()
		}
		return nil
	}
	for i, c := range m.history.after(v) {
		if err := m.sendChange(v+Version(i)+1, c.Buffer, sub.selection, sub.audience); err != nil {
			return err
		}
	}
	sub.setLive(true)
	return nil
}

// sendChange sends a version to audiences that all have the same selection. If it is too
// large for any of them, it goes to none.
func (m *Master) sendChange(v Version, change *buffer.Buffer, selection []string, audiences ...*audience) error {
	body := buffer.Whole(change)
	if selection != nil && !isPacked(change.B) { // the replica says why it can't take a pack
		var err error
		if body, err = narrowed(codec.NarrowDiff, change.B, selection); err != nil {
			return err
		}
		defer body.Release()
	}
	to := make([]fanout.Recipient, 0, 16)
	for _, a := range audiences {
		if err := a.peer.Fits(len(body.Data)); err != nil {
			return err
		}
		to = append(to, fanout.Recipient{Room: a.peer.Overdraw(len(body.Data)), Number: a.feed})
	}
	m.service.node.Fanout().Send(kindChange, to, make(wire.Fields, 0, 16).Uint(uint64(v)), body)
	return nil
}

// encode returns a snapshot of a kept version, which the caller releases.
func (m *Master) encode(v Version) (buffer.Slice, error) {
	if m.snapshot.version == v {
		return m.snapshot.data.Retain(), nil
	}
	data, err := m.history.snapshot(v)
	if err != nil {
		return data, err
	}
	if v == m.history.newest {
		m.size = len(data.Data)
	}
	if len(data.Data) > link.Small {
		m.snapshot.drop()
		m.snapshot = sharedSnapshot{v, data.Retain(), time.AfterFunc(snapshotLife, func() {
			m.state.Lock()
			defer m.state.Unlock()
			if m.snapshot.version == v {
				m.snapshot.drop()
			}
		})}
	}
	return data, nil
}
