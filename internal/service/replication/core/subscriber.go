package core

import (
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/fault"
)

// A stage is how far a subscriber has come.
type stage uint8

const (
	gone       stage = iota // it is no subscriber, or none any more
	future                  // the version that it wants is not made yet
	queued                  // it needs a snapshot, and has not asked for room
	reserving               // it waits for room, so that snapshots are made no faster than they leave
	ready                   // it has room, and is part of the next Job for its version
	due                     // its version has just been made, and is encoded before the next, with room or without
	sending                 // its snapshot is encoded, and waits for room
	catchingUp              // it follows its feed, and is sent the changes from before it did
	following               // it is sent each change, through its feed
	watching                // it is told of the next version
	idle                    // it is sent nothing: it has paused, was cut off, or was told of a newer version
	stages
)

// A Subscriber is a replica as its master knows it.
type Subscriber struct {
	Request
	Cursor
	stage  stage
	index  int // among those at its stage
	order  uint64
	start  Version // of its snapshot
	end    Version // where its feed took over
	since  mark    // of the log, when its snapshot was made
	synced Version
	mapped bool // it has been sent a snapshot, or replaces one that has
}

type mark struct {
	version Version
	bytes   int64
}

// A Feed is the subscribers on one node that share each change.
type Feed struct {
	Cursor
	Number    uint64
	Selection []string
	index     int
	members   int
	followers int
}

// A Cursor is a place in the log, from which changes are sent as room for them appears.
type Cursor struct {
	Peer Peer
	Feed *Feed
	// Subscriber is nil for the feed's own cursor.
	Subscriber *Subscriber
	// Room is the Sink's.
	Room any

	next Version
	body buffer.Slice // what waits for room
}

// Mapped reports whether the subscriber's replica is in use, and so takes commands.
func (s *Subscriber) Mapped() bool { return s.mapped && s.Mode != Once }

// Dropped reports whether it wants each change, and is sent none.
func (s *Subscriber) Dropped() bool { return s.Mode == Follow && s.stage == idle }

// Order counts a Master's subscribers as they come. One that replaces another keeps its place.
func (s *Subscriber) Order() uint64 { return s.order }

// Synced is the version that its replica is known to have reached.
func (s *Subscriber) Synced() Version { return s.synced }

func (s *Subscriber) follows() bool { return s.stage == catchingUp || s.stage == following }

// sent is the last version that is sure to reach it, with all before.
func (s *Subscriber) sent() Version {
	switch s.stage {
	case catchingUp:
		return s.next - 1
	case following:
		return max(s.Cursor.Feed.next-1, s.start)
	case watching, idle:
		return s.synced
	default:
		return 0
	}
}

type feedKey struct {
	peer   Peer
	number uint64
}

// feeds is a list with an index, which is made only once searching would be slow.
type feeds struct {
	list  []*Feed
	index map[feedKey]*Feed
}

func (fs *feeds) find(key feedKey) *Feed {
	if fs.index != nil {
		return fs.index[key]
	}
	for _, f := range fs.list {
		if f.key() == key {
			return f
		}
	}
	return nil
}

func (f *Feed) key() feedKey { return feedKey{f.Peer, f.Number} }

func (fs *feeds) add(f *Feed) {
	const maxUnindexed = 8
	f.index, fs.list = len(fs.list), append(fs.list, f)
	if fs.index != nil {
		fs.index[f.key()] = f
	} else if len(fs.list) > maxUnindexed {
		fs.index = map[feedKey]*Feed{}
		for _, f := range fs.list {
			fs.index[f.key()] = f
		}
	}
}

func (fs *feeds) remove(f *Feed) {
	delete(fs.index, f.key())
	fs.list[len(fs.list)-1].index = f.index
	fs.list = swapOut(fs.list, f.index)
}

// swapOut removes an item by putting the last one in its place.
func swapOut[T any](list []*T, i int) []*T {
	last := len(list) - 1
	list[i] = list[last]
	if list[last] = nil; last == 0 {
		return nil
	}
	return list[:last]
}

// move is the one place where a subscriber's stage changes.
func (m *Master) move(s *Subscriber, to stage) {
	f := s.Cursor.Feed
	if s.stage != gone {
		list := m.at[s.stage]
		list[len(list)-1].index = s.index
		m.at[s.stage] = swapOut(list, s.index)
	}
	if s.stage == sending {
		m.unsentBytes -= int64(len(s.body.Data))
	}
	followed := s.follows()
	if s.stage = to; to != gone {
		s.index, m.at[to] = len(m.at[to]), append(m.at[to], s)
	}
	if to == sending {
		m.unsentBytes += int64(len(s.body.Data))
	}
	if to == gone || to >= following {
		m.rest(&s.Cursor)
	}
	switch {
	case s.follows() && !followed:
		m.countFollower(s, 1)
	case followed && !s.follows():
		m.countFollower(s, -1)
	}
	if to == gone {
		if f.members--; f.members == 0 {
			m.feeds.remove(f)
		}
		m.sink.Gone(s)
	}
}

func (m *Master) countFollower(s *Subscriber, n int) {
	if s.MaxVersions > 0 {
		m.pacing += n
	}
	f := s.Cursor.Feed
	if f.followers == 0 {
		f.next = m.log.newest + 1
	}
	if f.followers += n; f.followers == 0 {
		if f.next <= m.log.newest {
			m.unsentFeeds--
		}
		m.rest(&f.Cursor)
	}
}

// rest frees what a cursor holds.
func (m *Master) rest(c *Cursor) {
	c.body.Release()
	c.body = buffer.Slice{}
	m.sink.Release(c)
}

// sendEnd says that no version follows last.
func (m *Master) sendEnd(s *Subscriber, last Version, err error) {
	s.Peer.Notify(KindEnd, fault.Append(m.scratch.begin(s.Number).Uint(uint64(last)), err))
}

// cutOff stops sending to a subscriber. Its replica can start again from a snapshot.
func (m *Master) cutOff(s *Subscriber, err error) {
	m.sendEnd(s, s.sent(), err)
	if s.follows() {
		m.move(s, idle)
	} else {
		m.move(s, gone)
	}
}
