package replication

import (
	"slices"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/service/replication/core"
)

// A feed is the replicas that share each change of one master. Service.mu guards it.
type feed struct {
	at     attach.Address
	list   []*Replica
	shared bool // the list is being read without the lock, so a change needs a copy
}

// A feedPlace is a replica's place in that list. It changes under both Service.mu and Replica.mu,
// except for its index, which only the first guards.
type feedPlace struct {
	of    *feed
	index int
}

// joinFeed and leaveFeed are called with s.mu held.
func (s *Service) joinFeed(r *Replica, at attach.Address) {
	f, ok := s.feeds.Get(at)
	if !ok {
		f = &feed{at: at}
		if at.Peer.Err() == nil { // else PeerGone may have passed
			s.feeds.Put(at, f)
		}
	}
	r.onFeed.of, r.onFeed.index = f, len(f.list)
	f.list = append(f.list, r)
}

func (s *Service) leaveFeed(r *Replica) {
	f := r.onFeed.of
	if f == nil {
		return
	}
	if f.shared {
		f.list, f.shared = slices.Clone(f.list), false
	}
	last := len(f.list) - 1
	moved := f.list[last]
	f.list[r.onFeed.index], moved.onFeed.index = moved, r.onFeed.index
	f.list[last], f.list, r.onFeed.of = nil, f.list[:last], nil
	if last == 0 {
		s.feeds.Delete(f.at)
	}
}

func (s *Service) onChange(at attach.Address, fields *wire.Reader, m link.Message) {
	v := core.Version(fields.Uint())
	var list []*Replica
	s.mu.Lock()
	f, ok := s.feeds.Get(at)
	if ok {
		list, f.shared = f.list, true
	}
	s.mu.Unlock()
	if !ok || fields.Err() != nil {
		return
	}
	change := m.Keep(fields.Rest())
	defer change.Release()
	for _, r := range list {
		r.mu.Lock()
		if r.onFeed.of == f { // it may have subscribed anew, for other members or to another master
			r.core.Change(v, change)
			r.wake()
		}
		r.mu.Unlock()
	}
}
