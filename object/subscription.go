package object

import (
	"slices"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
)

// subscribe starts afresh from a snapshot of v. The caller holds r.mu.
func (r *Replica) subscribe(v Version) error {
	r.unsubscribe()
	r.paused, r.end, r.last = false, nil, 0

	s := r.service
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return node.ErrClosed
	}
	if err := r.peer.Err(); err != nil {
		r.end = lost(err)
		return r.end
	}
	l := s.link(r.peer)
	l.lastSubscription++
	r.subscription = l.lastSubscription
	l.replicas[r.subscription] = r
	r.selected, r.feed = r.selection(), r.entry.Handle
	if r.selected != nil {
		r.feed = ownFeed | r.subscription
	}
	if r.config.mode() == modeFollow {
		l.followers[r.feed] = append(slices.Clip(l.followers[r.feed]), r)
	}
	if r.box.node == nil && !r.config.once {
		r.takeSlot()
	}
	r.peer.Notify(kindSubscribe, make(wire.Fields, 0, 96).Uint(r.subscription).Uint(r.entry.Handle).
		Uint(uint64(v)).Uint(uint64(r.config.mode())).Count(r.config.maxVersions).
		Uint(uint64(r.offered.version)).Uint(r.box.slot).Uint(r.feed).Bool(r.selected != nil).Texts(r.selected))
	return nil
}

// ownFeed keeps the feeds of single replicas apart from those that are numbered by handle.
const ownFeed = 1 << 48

func (c mapConfig) mode() mode {
	switch {
	case c.once:
		return modeOnce
	case c.latest:
		return modeLatest
	default:
		return modeFollow
	}
}

// takeSlot takes the lowest that is free, so that a command to all replicas is the same on most nodes.
// The caller holds service.mu.
func (r *Replica) takeSlot() {
	free := slot{r.entry.ID, masterSlot + 1}
	for _, taken := r.service.slots[free]; taken; _, taken = r.service.slots[free] {
		free.number++
	}
	r.service.slots[free] = struct{}{}
	r.box.node, r.box.slot = r.service.node, free.number
}

func (r *Replica) leaveSlot() {
	r.box.close()
	r.service.mu.Lock()
	defer r.service.mu.Unlock()
	delete(r.service.slots, slot{r.entry.ID, r.box.slot})
}

// unsubscribe is called with r.mu held.
func (r *Replica) unsubscribe() {
	number := r.subscription
	if number == 0 {
		return
	}
	if fetched := r.config.once && r.backlog.arrived != 0; !fetched {
		r.peer.Notify(kindUnsubscribe, make(wire.Fields, 0, 16).Uint(number))
	}
	r.subscription = 0
	r.backlog.clear()

	r.service.mu.Lock()
	defer r.service.mu.Unlock()
	if l := r.service.links[r.peer]; l != nil {
		delete(l.replicas, number)
		if l.followers[r.feed] = without(slices.Clone(l.followers[r.feed]), r); len(l.followers[r.feed]) == 0 {
			delete(l.followers, r.feed)
		}
	}
}
