package replication

import (
	"context"
	"time"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/replication/core"
)

// Replicas that map within this time of each other share one encoding of a large snapshot.
const snapshotLife = time.Second

// subscribe serves a small object on the goroutine that reads the link, if that holds nobody up.
func (m *Master) subscribe(sub *subscriber, from *node.Peer, q core.Request, replaced *subscriber) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.update()
	if m.settings.Graph { // any member may point into any other
		if q.Selection = nil; q.Unnumbered {
			q.Held = 0
		}
	}
	if replaced == nil {
		m.core.Subscribe(&sub.Subscriber, from, q, nil)
	} else {
		m.core.Subscribe(&sub.Subscriber, from, q, &replaced.Subscriber)
	}
	newest := m.core.Newest()
	if m.serving || m.closed || m.core.Withheld() || q.Version != core.Head && q.Version != newest || !m.copying.TryLock() {
		return
	}
	defer m.copying.Unlock()
	if sub.Held() == newest || int64(m.size)+m.growth <= link.Small && !m.copies.head.IsApplications() {
		m.serving = true
		m.serveNext()
		m.serving = false
	}
}

// serve does the core's jobs until there are none.
func (m *Master) serve() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for waited := false; m.core.HasJobs() && m.lockReleased(context.Background()) == nil; {
		m.measure()
		if waited = !waited && m.size > link.Small && m.core.MayShareSnapshot(); !waited {
			m.serveNext()
			m.copying.Unlock()
			m.update()
			continue
		}
		// Tiles that start together map together. They wait a fraction of the time that a second send would take.
		const gigabit = 125 << 20
		pause := min(time.Duration(m.size)*(time.Second/gigabit)/2, 100*time.Millisecond)
		m.copying.Unlock()
		unlocked(&m.mu, func() { time.Sleep(pause) })
	}
	m.serving = m.closed // a master that is closing starts no more
}

// The methods below, up to Snapshot, are called with m.mu held and the copies locked.

func (m *Master) measure() {
	if m.growth > 0 {
		var size int
		unlocked(&m.mu, func() { size = m.copies.head.Size() })
		m.size, m.growth = size, 0
	}
}

func (m *Master) serveNext() {
	job, ok := m.core.NextJob(m.size)
	if !ok {
		return
	}
	var snapshot buffer.Slice
	var err error
	if !job.Held {
		snapshot, err = m.encode(job)
	}
	m.core.Serve(job, snapshot, err)
	snapshot.Release()
}

// encode returns a snapshot, which the caller releases.
func (m *Master) encode(job core.Job) (snapshot buffer.Slice, err error) {
	newest := job.Version == m.core.Newest()
	unlocked(&m.mu, func() {
		if snapshot, err = m.encodeWhole(job, newest); err == nil && job.Selection != nil {
			whole := snapshot
			defer whole.Release()
			snapshot, err = Encoded(func(out *buffer.Buffer) error { return codec.NarrowValue(out, whole.Data, job.Selection) })
		}
		err = fault.Flatten(err)
	})
	if err == nil && newest && job.Selection == nil {
		m.size, m.growth = len(snapshot.Data), 0
	}
	return snapshot, err
}

func (m *Master) encodeWhole(job core.Job, newest bool) (buffer.Slice, error) {
	c := &m.copies
	if c.shared != nil && c.shared.version == job.Version {
		return c.shared.data.Retain(), nil
	}
	data, err := c.encode(newest, job.Changes)
	if err == nil && len(data.Data) > link.Small {
		c.dropShared()
		shared := &sharedSnapshot{version: job.Version, data: data.Retain()}
		c.shared, shared.expiry = shared, time.AfterFunc(snapshotLife, func() { m.expireShared(shared) })
	}
	return data, err
}

// Snapshot encodes the newest version. The caller releases it.
func (m *Master) Snapshot(ctx context.Context) (core.Version, buffer.Slice, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.lockReleased(ctx); err != nil {
		return 0, buffer.Slice{}, err
	}
	defer m.copying.Unlock()
	v := m.core.Newest()
	snapshot, err := m.encode(core.Job{Version: v})
	return m.core.Version(v), snapshot, err
}

func (m *Master) expireShared(shared *sharedSnapshot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lockCopies(context.Background()) == nil {
		defer m.copying.Unlock()
		if m.copies.shared == shared {
			m.copies.dropShared()
		}
	}
}
