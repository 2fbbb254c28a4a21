package object

import (
	"errors"
	"fmt"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/wait"
)

func (s *service) onChange(from *node.Peer, feed uint64, r *wire.Reader, m link.Message) {
	v := Version(r.Uint())
	s.mu.Lock()
	followers := s.link(from).followers[feed]
	s.mu.Unlock()
	if len(followers) == 0 || r.Err() != nil {
		return
	}
	change := m.Keep(r.Rest())
	defer change.Release()
	for _, replica := range followers {
		replica.offer(step{version: v, data: change})
	}
}

func (r *Replica) offer(s step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.subscription == 0 || r.paused || !r.backlog.wants(s.version) {
		return
	}
	s.data.Retain()
	r.backlog.add(s)
	if limit := r.service.node.Config().Limits.Backlog; r.backlog.over(limit) {
		r.outrun(limit)
	}
	r.wake()
}

func (r *Replica) outrun(limit int64) {
	err := fmt.Errorf("%w: more than Limits.Backlog (%d bytes) was waiting; sync to Newest", ErrGone, limit)
	// A snapshot that is awaited must still be applied, or a fast master could never be mapped.
	if b := &r.backlog; b.count > 0 && b.ring[b.first].whole {
		snapshot := b.pop()
		defer b.add(snapshot)
	} else if b.arrived == 0 {
		// The master goes on until the snapshot is here, as it may not have been sent yet.
		b.clear()
		r.gap, r.paused = err, true
		return
	}
	r.fallBehind(err)
}

// fallBehind drops the backlog, and has the master send no more.
func (r *Replica) fallBehind(err error) {
	r.backlog.clear()
	r.gap, r.paused = err, true
	r.peer.Notify(kindPause, wire.Fields{}.Uint(r.subscription))
}

func (r *Replica) wake() {
	wait.Signal(r.ready)
	r.showChanged()
}

func (r *Replica) receive(subscription uint64, fields *wire.Reader, m link.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	number := fields.Uint()
	if subscription != r.subscription || fields.Err() != nil {
		return
	}
	switch m.Kind {
	case kindSnapshot:
		if v := Version(number); r.backlog.arrived == 0 && v >= max(r.Version(), First) {
			if r.paused {
				r.fallBehind(r.gap)
			}
			r.onSnapshot(v, fields.Rest(), m)
		}
	case kindEnd:
		r.end, r.last = fault.Read(fields), max(r.last, Version(number))
	case kindNewer:
		r.newer = max(r.newer, Version(number))
	case kindNewest:
		if number == r.ticket {
			r.newest = Version(fields.Uint())
		}
	}
	r.wake()
}

// onSnapshot starts the backlog. Without data, the version is the one that the master was told is here.
func (r *Replica) onSnapshot(v Version, data []byte, m link.Message) {
	s := r.offered
	r.offered = step{}
	switch {
	case len(data) > 0:
		s.data.Release()
		s.data = m.Keep(data)
		// Other threads of this process may map it next. A small one costs no more to send again.
		if len(data) > link.Small && r.selected == nil && !r.config.latest && r.peer != r.service.node.Self() {
			r.service.cache.put(cached{r.entry.ID, r.peer, v, s.data})
		}
	case s.version != v:
		s.data.Release()
		r.end = fmt.Errorf("the master sent version %d without its data", v)
		return
	}
	r.backlog.add(step{version: v, whole: true, data: s.data})
}

func masterIsGone(end error) bool { return end != nil && errors.Is(end, ErrMasterGone) }

func lost(cause error) error { return fmt.Errorf("%w: %w", ErrMasterGone, cause) }

func (r *Replica) masterLost(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !masterIsGone(r.end) {
		r.end = lost(cause)
	}
	r.last = 0
	r.wake()
}
