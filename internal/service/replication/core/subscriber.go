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
	catchingUp              // it is on its feed, and is sent the changes from before it was
	streaming               // it is sent each change, through its feed
	watching                // it is told of the next version
	idle                    // it is sent nothing: it has paused, was cut off, or was told of a newer version
	stages
)

// A Subscriber is a replica as its master knows it.
type Subscriber struct {
	Cursor
	Number, Slot uint64

	want, held  Version
	maxVersions uint64
	mode        Mode
	stage       stage
	mapped      bool // it has been sent a snapshot, or replaces one that has
	ranked      bool // it is sent the master's Origin

	before, after *Subscriber // among those at its stage
	order         uint64
	start         Version // of its snapshot
	end           Version // where its feed took over
	since         mark    // of the log, when its snapshot was made
	synced        Version
}

type mark struct {
	version Version
	bytes   int64
}

// A Feed is the subscribers on one node that share each change.
type Feed struct {
	Cursor
	Peer      Peer
	Number    uint64
	Selection []string

	index, members, streams int32
	standby                 bool // it is a standby's own
}

// multicasts reports whether its changes may go out together with those of other feeds.
func (f *Feed) multicasts() bool { return f.Selection == nil && !f.standby && f.Peer.SharesGroup() }

// A Cursor is a place in the log, from which changes are sent as room for them appears.
type Cursor struct {
	Feed *Feed
	// Subscriber is nil for the feed's own cursor.
	Subscriber *Subscriber
	// Room is the Sink's.
	Room any

	next Version
	body *buffer.Slice // a snapshot or a narrowed change that waits for room
}

func (c *Cursor) dropBody() {
	if c.body != nil {
		c.body.Release()
		c.body = nil
	}
}

// Mapped reports whether the subscriber's replica is in use, and so takes commands.
func (s *Subscriber) Mapped() bool { return s.mapped && s.mode != Once }

// Dropped reports whether it wants each change, and is sent none.
func (s *Subscriber) Dropped() bool { return s.mode == Stream && s.stage == idle }

// IsStandby reports whether its replica is one.
func (s *Subscriber) IsStandby() bool { return s.Feed.standby }

// Held is the position of which it needs no snapshot, or zero.
func (s *Subscriber) Held() Version { return s.held }

// Order counts a Master's subscribers as they come. One that replaces another keeps its place.
func (s *Subscriber) Order() uint64 { return s.order }

func (s *Subscriber) streams() bool { return s.stage == catchingUp || s.stage == streaming }

// sent is the last version that is sure to reach it, with all before.
func (s *Subscriber) sent() Version {
	switch s.stage {
	case catchingUp:
		return s.next - 1
	case streaming:
		return max(s.Feed.next-1, s.start)
	case watching, idle:
		return s.synced
	default:
		return 0
	}
}

// move is the one place where a subscriber's stage changes.
func (m *Master) move(s *Subscriber, to stage) {
	f := s.Feed
	if s.stage != gone {
		m.at[s.stage].remove(s)
	}
	if s.stage == sending {
		m.unsentBytes -= int64(len(s.body.Data))
	}
	streamed := s.streams()
	if s.stage = to; to != gone {
		m.at[to].add(s)
	}
	if to == sending {
		m.unsentBytes += int64(len(s.body.Data))
	}
	if to == gone || to >= streaming {
		m.rest(&s.Cursor)
	}
	switch {
	case s.streams() && !streamed:
		m.countStream(s, 1)
	case streamed && !s.streams():
		m.countStream(s, -1)
		m.removeStandby(s)
	}
	if to == gone {
		if f.members--; f.members == 0 {
			m.feeds.remove(f)
		}
		m.sink.Gone(s)
	}
}

func (m *Master) countStream(s *Subscriber, n int32) {
	if s.maxVersions > 0 {
		m.pacing += n
	}
	f := s.Feed
	if f.streams == 0 {
		if f.next = m.log.newest + 1; m.withheld && !f.standby {
			f.next--
			m.unsentFeeds++
		}
	}
	if f.streams += n; f.streams == 0 {
		if f.next <= m.log.newest {
			m.unsentFeeds--
		}
		m.rest(&f.Cursor)
	}
}

// rest frees what a cursor holds.
func (m *Master) rest(c *Cursor) {
	c.dropBody()
	m.sink.Release(c)
}

// sendEnd says that no version follows last.
func (m *Master) sendEnd(s *Subscriber, last Version, err error) {
	s.Feed.Peer.Notify(KindEnd, fault.Append(m.scratch.begin(s.Number).Uint(uint64(last)), err))
}

// cutOff stops sending to a subscriber. Its replica can start again from a snapshot.
func (m *Master) cutOff(s *Subscriber, err error) {
	m.sendEnd(s, s.sent(), err)
	if s.streams() {
		m.move(s, idle)
	} else {
		m.move(s, gone)
	}
}
