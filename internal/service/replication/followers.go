package replication

import (
	"slices"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/service/replication/core"
)

// followers are the replicas on one feed. Service.mu guards them.
type followers struct {
	feed   attach.Address
	list   []*Replica
	shared bool // the list is being read without the lock, so a change needs a copy
}

// A follower is a replica's place among them. It changes under both Service.mu and Replica.mu,
// except for its index, which only the first guards.
type follower struct {
	of    *followers
	index int
}

// follow and unfollow are called with s.mu held.
func (s *Service) follow(r *Replica, feed attach.Address) {
	f, ok := s.followers.Get(feed)
	if !ok {
		f = &followers{feed: feed}
		if feed.Peer.Err() == nil { // else PeerGone may have passed
			s.followers.Put(feed, f)
		}
	}
	r.follower.of, r.follower.index = f, len(f.list)
	f.list = append(f.list, r)
}

func (s *Service) unfollow(r *Replica) {
	f := r.follower.of
	if f == nil {
		return
	}
	if f.shared {
		f.list, f.shared = slices.Clone(f.list), false
	}
	last := len(f.list) - 1
	moved := f.list[last]
	f.list[r.follower.index], moved.follower.index = moved, r.follower.index
	f.list[last], f.list, r.follower.of = nil, f.list[:last], nil
	if last == 0 {
		s.followers.Delete(f.feed)
	}
}

func (s *Service) onChange(feed attach.Address, fields *wire.Reader, m link.Message) {
	v := core.Version(fields.Uint())
	var list []*Replica
	s.mu.Lock()
	f, ok := s.followers.Get(feed)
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
		if r.follower.of == f { // it may have subscribed anew, for other members or to another master
			r.core.Change(v, change)
			r.wake()
		}
		r.mu.Unlock()
	}
}
