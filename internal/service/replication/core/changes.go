package core

import (
	"fmt"
	"math"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
)

// turnLength is how many changes a cursor sends in one call, which holds the driver's lock.
const turnLength = 64

var errStalled = fmt.Errorf("%w: this node stopped reading while the master's queue was full", fault.ErrGone)

// Selections lists the feeds for which the next change will be narrowed.
func (m *Master) Selections() (selecting []*Feed) {
	for _, f := range m.feeds.list {
		if f.streams > 0 && f.Selection != nil {
			selecting = append(selecting, f)
		}
	}
	return selecting
}

// Resume goes on with a cursor that was waiting. It does no harm to one that was not.
func (m *Master) Resume(c *Cursor) { m.resume(c, turnLength) }

func (m *Master) resume(c *Cursor, most int) {
	switch s := c.Subscriber; {
	case s == nil && m.gathering && c.Feed.multicasts():
		m.sendNewest(m.feeds.list)
	case s == nil:
		m.sendNewest([]*Feed{c.Feed})
	case s.stage == reserving:
		m.move(s, ready)
	case s.stage == sending && m.sink.Reserve(c, len(s.body.Data)):
		snapshot := s.body.Retain()
		m.sendSnapshot(s.start, snapshot, s)
		snapshot.Release()
	case s.stage == catchingUp:
		m.catchUp(s, most)
	}
	m.tidy()
}

// Flush sends all that has room, in one call.
func (m *Master) Flush() {
	m.Tick()
	for at := sending; at <= catchingUp; at++ {
		for s := range m.at[at].all {
			m.resume(&s.Cursor, math.MaxInt)
		}
	}
}

// Tick is for when the newest version has not been Sent for a while. Feeds that have room then stop
// waiting for the rest of their multicast group, and those of nodes that have stalled are cut off.
func (m *Master) Tick() {
	m.gathering = false
	m.sendNewest(m.feeds.list)
	m.tidy()
}

// sendNewest sends the newest change to each of the feeds that lacks it and has room.
func (m *Master) sendNewest(feeds []*Feed) {
	if m.unsentFeeds == 0 {
		return
	}
	v, gather := m.log.newest, false
	var failed map[*Feed]error
	for _, f := range feeds {
		if f.streams == 0 || f.next > v || m.withheld && !f.standby {
			continue
		}
		room, err := m.prepare(&f.Cursor)
		if err == nil && !room && m.closed == nil && f.Peer.Stalled() {
			err = errStalled
		}
		switch {
		case err != nil:
			if failed == nil {
				failed = map[*Feed]error{}
			}
			failed[f] = err
		case room:
			m.to = append(m.to, &f.Cursor)
		case f.multicasts():
			gather = m.gathering
		}
	}
	// Those that share the whole change stay in the list, and get it in one send.
	candidates, sharing := m.to, 0
	for _, c := range candidates {
		switch {
		case c.Feed.Selection != nil:
			m.sink.Send(KindChange, append(candidates[len(candidates):], c), v, *c.body)
		case gather && c.Feed.multicasts():
			continue
		default:
			candidates[sharing] = c
			sharing++
		}
		m.unsentFeeds--
		c.advance()
	}
	clear(candidates[sharing:])
	m.to = candidates[:sharing]
	m.send(KindChange, v, buffer.Whole(m.log.at(v).change))
	for at := catchingUp; at <= streaming && failed != nil; at++ {
		for s := range m.at[at].all {
			if failed[s.Feed] != nil {
				m.cutOff(s, failed[s.Feed])
			}
		}
	}
}

// catchUp sends a subscriber the changes between its snapshot and where its feed took over.
func (m *Master) catchUp(s *Subscriber, most int) {
	for sent := 0; s.next < s.end; sent++ {
		if sent == most {
			m.sink.ResumeSoon(&s.Cursor)
			return
		}
		room, err := m.prepare(&s.Cursor)
		if err != nil {
			m.cutOff(s, err)
		}
		if !room {
			return
		}
		m.to = append(m.to, &s.Cursor)
		m.send(KindChange, s.next, m.change(&s.Cursor))
		s.advance()
	}
	m.move(s, streaming)
}

// prepare narrows c's next change if it has to be, and reports whether there is room for it.
func (m *Master) prepare(c *Cursor) (room bool, err error) {
	if c.Feed.Selection != nil && c.body == nil {
		c.body = new(buffer.Slice)
		*c.body, err = m.sink.Narrow(c.Feed, m.log.at(c.next).change)
	}
	size := len(m.change(c).Data)
	if err == nil {
		err = c.Feed.Peer.Fits(size)
	}
	if err != nil {
		return false, fmt.Errorf("%w: %w", fault.ErrGone, err)
	}
	return m.sink.Reserve(c, size), nil
}

// change is what a prepared cursor sends next.
func (m *Master) change(c *Cursor) buffer.Slice {
	if c.Feed.Selection != nil {
		return *c.body
	}
	return buffer.Whole(m.log.at(c.next).change)
}

func (c *Cursor) advance() {
	c.dropBody()
	c.next++
}

// send empties m.to.
func (m *Master) send(kind wire.Kind, v Version, body buffer.Slice) {
	if len(m.to) > 0 {
		m.sink.Send(kind, m.to, v, body)
	}
	clear(m.to)
	m.to = m.to[:0]
}
