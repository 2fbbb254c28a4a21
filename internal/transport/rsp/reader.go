package rsp

import (
	"net"
	"time"
)

// A Stream is what one other member writes, from the first byte of some Write. It shares
// its Member's state, and like it is not safe for concurrent use.
type Stream struct {
	m    *Member
	p    *peer
	tag  [16]byte
	name string
	base uint64 // the offset of position 0
	ring ring
	err  error

	// Bytes up to read were taken, up to next have arrived, and up to head were sent.
	read, next, head int64
	gaps             spans
	waiting          bool // the last Read found nothing

	ackAt, nakAt       time.Duration // when a report is due; overhearing cancels the second
	askedAt            time.Duration // of the last report with gaps
	toldRead, toldNext int64
	toldAt             time.Duration // of toldRead
	untold             int64         // the cost of the datagrams since the last report
	awaited            bool          // the writer wants to hear when the gaps are closed
}

// Tag is the writer's.
func (s *Stream) Tag() [16]byte { return s.tag }

// Name is the writer's.
func (s *Stream) Name() string { return s.name }

// Read takes bytes that have arrived. After the last it returns why the stream ended. If
// it returns neither, a Readable event will follow.
func (s *Stream) Read(now time.Duration, p []byte) (int, error) {
	if s.p.unread == s {
		s.m.again(now, s.p)
	}
	if s.read == s.next {
		if s.waiting = true; s.err != nil {
			s.ring = ring{}
		}
		return 0, s.err
	}
	n := int(min(int64(len(p)), s.next-s.read))
	s.ring.get(p[:n], s.read)
	s.read += int64(n)
	if s.err == nil && s.read-s.toldRead >= s.window()/4 {
		s.ack(now)
	}
	return n, nil
}

// Close discards the stream. Unless it had ended, the writer stops waiting for this member.
func (s *Stream) Close(now time.Duration) {
	switch s {
	case s.p.unread:
		s.m.again(now, s.p)
	case s.p.stream:
		s.p.want = 0
		s.m.revise(now, s.p)
		s.end(net.ErrClosed)
	}
	s.err, s.read, s.ring = net.ErrClosed, s.next, ring{}
}

// Ended reports whether no more bytes will arrive.
func (s *Stream) Ended() bool { return s.err != nil }

// Buffered is the number of bytes that Read can take now.
func (s *Stream) Buffered() int { return int(s.next - s.read) }

func (s *Stream) end(cause error) {
	s.err, s.gaps, s.p.stream = cause, nil, nil
	if s.read == s.next {
		s.ring = ring{}
	}
	s.wake()
}

func (s *Stream) wake() {
	if s.waiting {
		s.waiting = false
		s.m.events = append(s.m.events, Event{Kind: Readable, Stream: s})
	}
}

func (s *Stream) window() int64 { return int64(s.m.cfg.Window) }

// position turns an offset into a position that is safe to add to.
func (s *Stream) position(offset uint64) int64 {
	return max(-2*maxWindow, min(int64(offset-s.base), s.read+2*maxWindow))
}

// extend notes that the writer has sent everything before to.
func (s *Stream) extend(to int64) {
	if to = min(to, s.read+s.window()); to > s.head && len(s.gaps) < maxSpans {
		s.ring.reserve(span{s.read, s.head}, to)
		s.gaps.add(span{s.head, to})
		s.head = to
	}
}

func (s *Stream) onData(now time.Duration, offset uint64, data []byte, stride byte) {
	at := s.position(offset)
	s.extend(at)
	from, to := max(at, s.next), min(at+int64(len(data)), s.read+s.window())
	// With too many gaps, only what adds none is taken.
	if from < to && from <= s.head && (len(s.gaps) < maxSpans || from == s.next || from == s.head) {
		s.store(span{from, to}, data[from-at:to-at])
	}

	s.untold += cost(len(data))
	if s.untold >= 1<<min(stride, 30) || s.next-s.toldNext >= s.window()/4 || s.awaited && len(s.gaps) == 0 {
		s.ack(now)
	}
	if len(s.gaps) > 0 {
		s.nak(now, max(3*time.Millisecond, 2*s.m.spread()))
	}
}

func (s *Stream) store(n span, data []byte) {
	s.ring.reserve(span{s.read, s.head}, n.to)
	s.ring.put(data, n.from)
	if n.from < s.head {
		s.gaps.remove(n)
	}
	s.head = max(s.head, n.to)
	next := s.head
	if len(s.gaps) > 0 {
		next = s.gaps[0].from
	}
	if next > s.next {
		s.m.stats.BytesReceived += uint64(next - s.next)
		s.next = next
		s.wake()
	}
}

// onStatus needs no timer to ask again: the writer repeats its status until all is acknowledged.
func (s *Stream) onStatus(now time.Duration, sent uint64, asked bool) {
	s.extend(s.position(sent))
	if asked {
		s.awaited = true
		s.ack(now)
	}
	if len(s.gaps) > 0 {
		s.nak(now, s.m.spread())
	}
}

func (s *Stream) ack(now time.Duration) {
	if s.ackAt == Never {
		s.ackAt = now + s.m.random(s.m.spread())
		s.m.soon(s.ackAt)
	}
}

// nak has the gaps reported, at least pause after the last time.
func (s *Stream) nak(now, pause time.Duration) {
	if at := max(now, s.askedAt+pause); at+s.m.spread() < s.nakAt {
		s.nakAt = at + s.m.random(s.m.spread())
		s.m.soon(s.nakAt)
	}
}

// overhear keeps quiet about gaps that another reader has just reported.
func (s *Stream) overhear(r report, f *fields) {
	if s.nakAt == Never {
		return
	}
	if s.m.gaps = f.gaps(s.m.gaps, s.position(r.next)); !f.short && s.m.gaps.covers(s.gaps) {
		s.nakAt = Never
	}
}

func (s *Stream) report(now time.Duration) []byte {
	m := s.m
	// Room offered in crumbs would cost a round of reports each. Waiting for
	// too much of it would look like no progress.
	if s.read-s.toldRead >= s.window()/4 || s.toldRead+s.window()/2 >= s.head || now-s.toldAt >= fullPause {
		s.toldRead, s.toldAt = s.read, now
	}
	b := report{
		writer: s.p.id, next: s.base + uint64(s.next), room: uint32(max(0, s.toldRead+s.window()-s.next)),
		seen: s.p.history.highest, got: s.p.history.count,
	}.append(m.begin(kindReport, 0), s.gaps, s.next, m.room())
	s.ackAt, s.nakAt = Never, Never
	s.toldNext, s.untold = s.next, 0
	if len(s.gaps) == 0 {
		s.awaited = false
	} else {
		s.askedAt = now
		m.stats.RepairsAsked += uint64(len(s.gaps))
	}
	return m.seal.close(b, 0)
}
