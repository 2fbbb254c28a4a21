package object

import (
	"errors"
	"fmt"
	"slices"

	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/plane"
	"github.com/collage/collage/internal/poll"
	"github.com/collage/collage/internal/wire"
)

func masterIsGone(end error) bool { return end != nil && errors.Is(end, ErrMasterGone) }

// subscribe starts afresh from a snapshot of v. The caller holds r.mu.
func (r *Replica) subscribe(v Version) error {
	r.unsubscribe()
	r.paused, r.end, r.last = false, nil, 0

	s := r.service
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return plane.ErrClosed
	}
	if err := r.peer.Err(); err != nil {
		r.end = lost(err)
		return r.end
	}
	l := s.link(r.peer)
	l.lastSubscription++
	r.subscription = l.lastSubscription
	l.replicas[r.subscription] = r
	if !r.config.once {
		l.followers[r.entry.Handle] = append(slices.Clip(l.followers[r.entry.Handle]), r)
	}
	r.peer.Tell(kindSubscribe, make(wire.Fields, 0, 48).Uint(r.subscription).Uint(r.entry.Handle).
		Uint(uint64(v)).Bool(r.config.once).Count(r.config.maxVersions))
	return nil
}

// unsubscribe is called with r.mu held.
func (r *Replica) unsubscribe() {
	number := r.subscription
	if number == 0 {
		return
	}
	if fetched := r.config.once && r.backlog.arrived != 0; !fetched {
		r.peer.Tell(kindUnsubscribe, make(wire.Fields, 0, 16).Uint(number))
	}
	r.subscription = 0
	r.backlog.clear()

	r.service.mu.Lock()
	defer r.service.mu.Unlock()
	if l := r.service.links[r.peer]; l != nil {
		delete(l.replicas, number)
		handle := r.entry.Handle
		if l.followers[handle] = without(slices.Clone(l.followers[handle]), r); len(l.followers[handle]) == 0 {
			delete(l.followers, handle)
		}
	}
}

func (s *service) onChange(from *plane.Peer, handle uint64, r *wire.Reader, m plane.Message) {
	v := Version(r.Uint())
	s.mu.Lock()
	followers := s.link(from).followers[handle]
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
	r.peer.Tell(kindPause, wire.Fields{}.Uint(r.subscription))
}

func (r *Replica) wake() {
	poll.Signal(r.ready)
	r.showChanged()
}

func (r *Replica) receive(subscription uint64, fields *wire.Reader, m plane.Message) {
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
			r.backlog.add(step{version: v, whole: true, data: m.Keep(fields.Rest())})
		}
	case kindEnd:
		r.end, r.last = fault.Read(fields), max(r.last, Version(number))
	case kindNewest:
		if number == r.ticket {
			r.newest = Version(fields.Uint())
		}
	}
	r.wake()
}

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
