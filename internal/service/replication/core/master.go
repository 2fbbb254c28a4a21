package core

import (
	"fmt"
	"iter"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/lineage"
)

// A Sink is how a Master sends snapshots and changes. None of its methods waits or calls the Master.
type Sink interface {
	// Reserve reports whether c has room for size bytes. If not, Master.Resume is called once it has.
	Reserve(c *Cursor, size int) bool
	// Release gives up c's room or its wait for room, if it has either.
	Release(c *Cursor)
	// Send uses the room of each cursor for a snapshot or a change. It does not keep to.
	Send(kind wire.Kind, to []*Cursor, v Version, body buffer.Slice)
	// ResumeSoon has Master.Resume called for a cursor that has more to send, after others have had their turn.
	ResumeSoon(c *Cursor)
	// Narrow returns the part of a change that concerns a feed's selection. The Master releases it.
	Narrow(f *Feed, change *buffer.Buffer) (buffer.Slice, error)
	// Gone reports the end of a subscription.
	Gone(s *Subscriber)
}

// MasterConfig says what a Master keeps.
type MasterConfig struct {
	Settings
	Epoch   uint64
	First   Version // if not the usual one
	Backlog int64   // bytes that it holds beyond the kept versions, for subscribers that have yet to be sent them
	Mirror  bool    // it is a standby's, and has no subscribers before Promote
}

// A Master decides what each of an object's subscribers is sent, and when.
type Master struct {
	sink    Sink
	backlog int64
	log     log
	closed  error // what subscribers are told from then on

	at          [stages]ring
	subscribed  uint64
	feeds       feeds
	pacing      int32 // streams with a MaxVersions
	unsentFeeds int   // that have streams, and lack the newest change
	unsentBytes int64 // of the snapshots that wait for room
	gathering   bool  // feeds in a multicast group wait for each other's room

	lineage  *lineage.Lineage
	standbys []*standby
	withheld bool // the newest version has gone to standbys alone
	halted   bool

	scratch scratch
	to      []*Cursor
	expired []*buffer.Buffer
}

// NewMaster returns a Master at its first version.
func NewMaster(cfg MasterConfig, sink Sink) *Master {
	first := max(cfg.First, First)
	m := &Master{sink: sink, backlog: cfg.Backlog, log: log{keep: cfg.Keep, keepFrames: cfg.KeepFrames, newest: first, oldest: first}}
	if m.lineage = &noOrigin.Lineage; cfg.Epoch > 0 {
		m.lineage = &lineage.Lineage{Epoch: cfg.Epoch}
	}
	if cfg.Mirror {
		m.log.mirrors, m.log.recent, m.log.recentLimit = true, First+1, cfg.Backlog/4
	}
	return m
}

// Lineage is the master's own.
func (m *Master) Lineage() *lineage.Lineage { return m.lineage }

// Version gives the number by which the application knows a position.
func (m *Master) Version(position Version) Version { return versionAt(m.lineage, position) }

// Newest is the last version that was made.
func (m *Master) Newest() Version { return m.log.newest }

// Oldest is the first that can be mapped.
func (m *Master) Oldest() Version { return m.log.oldest }

// Subscribers yields all of them. The Master must not change meanwhile.
func (m *Master) Subscribers() iter.Seq[*Subscriber] {
	return func(yield func(*Subscriber) bool) {
		for at := range stages {
			for s := range m.at[at].all {
				if !yield(s) {
					return
				}
			}
		}
	}
}

// Subscribe starts s, which is zero but for its Room. It takes the place of replaced, which may be nil.
func (m *Master) Subscribe(s *Subscriber, from Peer, q Request, replaced *Subscriber) {
	f := m.feeds.find(feedKey{from, q.Feed})
	if f == nil {
		f = &Feed{Peer: from, Number: q.Feed, Selection: q.Selection, standby: q.Standby}
		f.Feed = f
		m.feeds.add(f)
	}
	f.members++
	m.subscribed++
	s.Feed, s.Subscriber, s.order = f, s, m.subscribed
	s.Number, s.Slot, s.want, s.maxVersions, s.mode, s.ranked = q.Number, q.Slot, q.Version, q.MaxVersions, q.Mode, q.Ranked
	// Only a replica that is told the lineage can see that a position is the version that it holds.
	if held, inherited := positionOf(m.lineage, q.Held); q.Held.IsNumber() && inherited && (q.Ranked || held == q.Held) {
		s.held = held
	}
	inherited := true
	if q.Version.IsNumber() {
		s.want, inherited = positionOf(m.lineage, q.Version)
	}
	if replaced != nil {
		s.mapped, s.synced, s.order = replaced.mapped, replaced.synced, replaced.order
		m.Unsubscribe(replaced)
	}
	switch v := m.log.resolve(s.want); {
	case m.closed != nil:
		m.cutOff(s, m.closed)
	case !inherited:
		m.cutOff(s, fmt.Errorf("%w: %d was made by an earlier master, and did not reach this one", fault.ErrGone, q.Version))
	case q.Resume && m.log.reaches(s.held):
		m.resumeAt(s, s.held)
	case v > m.log.newest:
		m.move(s, future)
	default:
		m.move(s, queued)
	}
}

// Unsubscribe is also for a subscriber whose node is lost.
func (m *Master) Unsubscribe(s *Subscriber) {
	if s.stage != gone {
		m.move(s, gone)
		m.tidy()
	}
}

// Receive handles a subscriber's notice. The subscription's number has been read.
func (m *Master) Receive(s *Subscriber, kind wire.Kind, r *wire.Reader) {
	switch {
	case s.stage == gone:
	case kind == KindUnsubscribe:
		m.Unsubscribe(s)
	case kind == KindPause:
		m.move(s, idle)
		m.tidy()
	case kind == KindSynced:
		m.Synced(s, Version(r.Uint()))
	case kind == KindReceived:
		m.acknowledge(s, Version(r.Uint()))
	case kind == KindAsk:
		s.Feed.Peer.Urgent(KindNewest, m.scratch.begin(s.Number).Uint(r.Uint()).Uint(uint64(m.log.newest)))
	}
}

// Synced notes that a subscriber's replica has reached v, which is no position.
func (m *Master) Synced(s *Subscriber, v Version) {
	if v.IsNumber() {
		position, _ := positionOf(m.lineage, v)
		s.synced = min(max(s.synced, position), m.log.newest)
	}
}

// Sent reports whether the newest version has gone to all who were waiting for it.
func (m *Master) Sent() bool { return !m.withheld && m.unsentFeeds == 0 && m.at[due].empty() }

// CanCommit reports whether nobody holds the next version up.
func (m *Master) CanCommit() bool {
	for at := catchingUp; at <= streaming && m.pacing > 0; at++ {
		for s := range m.at[at].all {
			if s.maxVersions > 0 && uint64(m.log.newest-s.synced) >= s.maxVersions {
				return false
			}
		}
	}
	return m.Sent()
}

// Commit makes the next version, once CanCommit allows, and retains its change. It returns what Expire does.
func (m *Master) Commit(change *buffer.Buffer, frame uint64) []*buffer.Buffer {
	m.log.add(change, frame)
	for _, f := range m.feeds.list {
		if f.streams > 0 {
			m.unsentFeeds++
		}
	}
	m.gathering = true
	m.withhold()
	m.sendNewest(m.feeds.list)

	for s := range m.at[watching].all {
		m.sendNewer(s)
	}
	for s := range m.at[future].all {
		if s.want == m.log.newest {
			m.move(s, due)
		}
	}
	for at := sending; at <= catchingUp; at++ {
		for s := range m.at[at].all {
			m.checkBacklog(s)
		}
	}
	m.release() // a standby may have been cut off
	return m.Expire(frame)
}

// checkBacklog bounds the log, which a subscriber that holds no commit up could make grow for ever.
func (m *Master) checkBacklog(s *Subscriber) {
	if s.mode == Stream && m.log.bytes-s.since.bytes > m.backlog && m.log.newest-s.since.version > 2 {
		m.cutOff(s, fmt.Errorf("%w: more than the master's Limits.Backlog (%d bytes) was committed while this node caught up",
			fault.ErrGone, m.backlog))
	}
}

// Expire moves on to a frame. If the Master keeps any versions, it returns the changes from the one that was
// the oldest to the one that is now. The caller releases them, and the list lasts until the next call.
func (m *Master) Expire(frame uint64) []*buffer.Buffer {
	clear(m.expired)
	m.expired = m.log.expire(frame, m.expired[:0])
	m.trim()
	return m.expired
}

func (m *Master) trim() {
	needed := m.log.oldest + 1
	if m.closed != nil {
		needed = m.log.newest + 1
	} else if m.log.recent != 0 {
		needed = min(needed, m.log.recent)
	}
	if m.unsentFeeds > 0 || m.withheld && m.closed == nil {
		needed = min(needed, m.log.newest)
	}
	for at := sending; at <= catchingUp; at++ {
		for s := range m.at[at].all {
			if s.mode == Stream {
				needed = min(needed, s.next)
			}
		}
	}
	m.log.trim(needed)
}

// tidy ends the subscriptions of a closed Master that have been sent all, and frees what was held for sending.
func (m *Master) tidy() {
	m.release()
	for at := streaming; m.closed != nil && at < stages; at++ {
		for s := range m.at[at].all {
			if !s.streams() || s.sent() >= m.released() {
				m.sendEnd(s, s.sent(), m.closed)
				m.move(s, gone)
			}
		}
	}
	if m.unsentFeeds == 0 && m.at[sending].empty() && m.at[catchingUp].empty() {
		m.trim()
	}
}

// Close tells all subscribers cause. Those that have a snapshot are sent every version first.
func (m *Master) Close(cause error) {
	m.closed, m.withheld = cause, m.withheld && m.halted
	for at := future; at < sending; at++ {
		for s := range m.at[at].all {
			m.cutOff(s, cause)
		}
	}
	m.Tick()
}

// Done reports whether a closed Master has nothing left to send.
func (m *Master) Done() bool { return m.closed != nil && len(m.feeds.list) == 0 }
