// Package rsp is the reliable stream protocol as a state machine: each member of a
// multicast group writes one ordered stream and reads those of the others.
//
// A Member has no socket, goroutine or clock, and is not safe for concurrent use. Its
// owner passes it each datagram, and after any call, or at its Deadline, does this:
//
//	for batch, size := m.Poll(now); batch != nil; batch, size = m.Poll(now) {
//		send(batch, size)
//	}
//	for e, ok := m.Event(); ok; e, ok = m.Event() {
//		handle(e)
//	}
//
// Times are durations since any fixed moment, and never decrease.
package rsp

import (
	"slices"
	"time"
)

const (
	// A newcomer announces itself often enough to be heard through heavy loss.
	helloEvery = 5 * time.Millisecond
	helloFor   = 50 * time.Millisecond
	// joinLimit ends the wait for a member that is heard but does not answer.
	joinLimit = time.Second

	// Nobody answers a goodbye, so it is repeated, in pairs.
	goodbyes     = 8
	goodbyeEvery = time.Millisecond

	trimEvery = time.Second
	// maxBatch is what one offloaded send takes.
	maxBatch, maxBatchCount = MaxDatagram, 64
)

// A Member is one participant of a group.
type Member struct {
	cfg    Config
	id     uint64
	seal   seal
	number int64  // of the last datagram sent; on the wire it is added to FirstNumber
	out    []byte // what Poll returns
	stats  Stats
	events []Event
	w      writer

	byID     map[uint64]*peer
	peers    []*peer  // in a repeatable order
	departed []uint64 // the latest to say goodbye, whose stragglers must not bring them back

	toGreet, toReport []*peer
	toPing, toAsk     []uint32
	gaps              spans // scratch

	born, polled, promised time.Duration
	scanAt                 time.Duration // no peer needs attention before this
	statusAt, statusSent   time.Duration
	trimAt                 time.Duration
	joined                 bool

	leaving   bool
	goodbyes  int // sent so far
	goodbyeAt time.Duration
}

// New returns a member that begins to join its group.
func New(now time.Duration, cfg Config) (*Member, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	m := &Member{
		cfg: cfg, id: cfg.Rand.Uint64(), byID: map[uint64]*peer{},
		born: now, polled: now, promised: now, scanAt: now, statusAt: now, statusSent: now, trimAt: now,
	}
	var err error
	if m.seal, err = newSeal(cfg.Key, cfg.Group, m.id); err != nil {
		return nil, err
	}
	m.w.init(m, now)
	return m, nil
}

// Joined reports whether the members that answered know this one: it will read their next
// Write, and they its first.
func (m *Member) Joined() bool { return m.joined }

// Leave says goodbye at once, so flush first. The streams that are open get no more bytes.
func (m *Member) Leave(now time.Duration) {
	if !m.leaving {
		m.leaving, m.goodbyeAt = true, now
	}
}

// Left reports whether the last goodbye has been polled.
func (m *Member) Left() bool { return m.goodbyes == goodbyes }

// Event returns the oldest event that has not been taken.
func (m *Member) Event() (Event, bool) {
	if len(m.events) == 0 {
		return Event{}, false
	}
	return shift(&m.events), true
}

// shift takes the first of a queue, and reuses the array of one that held a single item.
func shift[T any](queue *[]T) T {
	q := *queue
	first := q[0]
	clear(q[:1])
	if len(q) == 1 {
		*queue = q[:0]
	} else {
		*queue = q[1:]
	}
	return first
}

// Stats returns the counters.
func (m *Member) Stats(now time.Duration) Stats {
	s := m.stats
	s.Rate = m.w.meter.read(now)
	s.Window = m.w.end - m.w.floor
	if p := m.w.slowest(); p != nil {
		s.Slowest = p.name
	}
	return s
}

// Receive takes one datagram, which it may overwrite and does not keep. The member's own are ignored.
func (m *Member) Receive(now time.Duration, datagram []byte) {
	h, ok := parseHeader(datagram)
	if m.leaving || ok && h.sender == m.id {
		return
	}
	if !ok || !m.receive(now, h, datagram) {
		m.stats.Dropped++
	}
}

func (m *Member) receive(now time.Duration, h header, datagram []byte) bool {
	p := m.byID[h.sender]
	var s seal
	if p != nil {
		s = p.seal
	} else {
		var err error
		if s, err = newSeal(m.cfg.Key, m.cfg.Group, h.sender); err != nil {
			return false
		}
	}
	body, ok := s.open(datagram)
	switch {
	case !ok:
		return false
	case p == nil && (h.kind == kindGoodbye || h.kind == 0 || h.kind > kindGoodbye):
		return true
	case p == nil && (slices.Contains(m.departed, h.sender) || !m.makeRoom(now)):
		return false
	case p == nil:
		p = m.meet(now, h, s)
	}
	if !p.history.admit(h.number) {
		return false
	}
	f := fields{rest: body}
	if p.proven {
		p.heard = now
	} else if h.kind != kindGreeting && h.kind != kindGoodbye {
		return h.kind != kindData // this may be a recording
	}
	switch h.kind {
	case kindData:
		if offset := f.u64(); !f.short && p.stream != nil {
			p.stream.onData(now, offset, f.rest, h.flags)
		}
	case kindStatus:
		m.onStatus(now, p, h, &f)
	case kindReport:
		m.onReport(now, p, &f)
	case kindGreeting:
		m.onGreeting(now, p, h, &f)
	case kindGoodbye:
		m.onGoodbye(now, p, h, &f)
	}
	return !f.short
}

func (m *Member) onStatus(now time.Duration, p *peer, h header, f *fields) {
	sent, asked, pinged := f.u64(), f.lists(m.id), f.lists(m.id)
	if f.short {
		return
	}
	// Heartbeats that come together wake an idle process once.
	if m.statusAt-now < m.silence()/16 && m.spread() == 0 && now-m.born >= helloFor {
		m.statusAt = now
		m.soon(now)
	}
	if pinged {
		m.statusAt = min(m.statusAt, max(now, m.statusSent+min(m.silence()/32, 10*time.Millisecond)))
	}
	if p.stream != nil {
		p.stream.onStatus(now, sent, asked || h.flags&flagAskAll != 0)
	}
}

func (m *Member) onReport(now time.Duration, p *peer, f *fields) {
	r := f.report()
	if f.short {
		return
	}
	if r.writer == m.id {
		m.w.onReport(now, p, r, f)
	} else if writer := m.byID[r.writer]; writer != nil && writer.stream != nil {
		writer.stream.overhear(r, f)
	}
}

// Deadline is when Poll is next due. It may have passed.
func (m *Member) Deadline() time.Duration {
	switch {
	case m.Left():
		return Never
	case m.leaving:
		return m.goodbyeAt
	case len(m.toGreet)+len(m.toReport) > 0:
		return m.polled
	}
	return min(m.scanAt, m.statusAt, m.w.deadline(m.polled))
}

// Poll returns the next datagrams for the group, or nil. Each has size bytes, except that
// the last may be shorter. They are valid until the next Poll, and should leave in order.
func (m *Member) Poll(now time.Duration) (batch []byte, size int) {
	// Time in which this member did not run is not held against the others.
	if late := now - max(m.promised, m.polled); late > m.cfg.Patience/16 {
		m.forgive(now, late)
	}
	m.polled = now
	batch = m.next(now)
	m.promised = m.Deadline()
	return batch, min(len(batch), m.cfg.Datagram)
}

func (m *Member) next(now time.Duration) []byte {
	if m.leaving {
		return m.goodbye(now)
	}
	if now >= m.scanAt && len(m.toGreet)+len(m.toReport) == 0 {
		m.scan(now)
	}
	if len(m.toGreet) > 0 {
		return m.greeting()
	}
	for len(m.toReport) > 0 {
		if s := shift(&m.toReport).stream; s != nil {
			return s.report(now)
		}
	}
	if now >= m.statusAt || now >= m.w.askAt {
		return m.status(now)
	}
	if batch := m.w.batch(now); batch != nil {
		return batch
	}
	if now >= m.w.probeAt {
		return m.status(now)
	}
	return nil
}

// status is the heartbeat. It also shows readers a lost tail, and calls on those who owe an answer.
func (m *Member) status(now time.Duration) []byte {
	var flags byte
	room := (m.room() - headerSize - offsetSize - 4) / 4
	m.toPing = m.toPing[:min(len(m.toPing), room/2)]
	if m.toAsk = m.w.probe(now, m.toAsk[:0]); len(m.toAsk)+len(m.toPing) > room {
		flags, m.toAsk = flagAskAll, m.toAsk[:0]
	}
	b := le.AppendUint64(m.begin(kindStatus, flags), m.w.offset(m.w.sent))
	b = appendList(appendList(b, m.toAsk), m.toPing)
	m.toPing = m.toPing[:0]

	beat := m.silence() / 4
	m.statusSent, m.statusAt = now, now+beat-m.random(beat/8)
	if now-m.born < helloFor {
		m.statusAt = min(m.statusAt, now+helloEvery)
	}
	if now >= m.trimAt {
		m.trimAt = now + trimEvery
		m.w.ring.trim(m.w.floor == m.w.end)
		for _, p := range m.peers {
			if s := p.stream; s != nil {
				s.ring.trim(s.read == s.head)
			}
		}
	}
	return m.seal.close(b, 0)
}

func (m *Member) goodbye(now time.Duration) []byte {
	if m.Left() || now < m.goodbyeAt {
		return nil
	}
	if m.goodbyes++; m.goodbyes%2 == 0 {
		m.goodbyeAt = now + goodbyeEvery
	}
	var flags byte
	if m.w.open {
		flags = flagCut
	}
	return m.seal.close(le.AppendUint64(m.begin(kindGoodbye, flags), m.w.offset(m.w.end)), 0)
}

// buffer returns the empty output buffer, with room for n bytes.
func (m *Member) buffer(n int) []byte {
	if cap(m.out) < n {
		m.out = make([]byte, 0, max(n, min(2*cap(m.out), maxBatch)))
	}
	return m.out
}

// begin starts a datagram that travels alone.
func (m *Member) begin(kind, flags byte) []byte {
	return m.header(m.buffer(m.cfg.Datagram), kind, flags)
}

func (m *Member) header(b []byte, kind, flags byte) []byte {
	m.number++
	return header{kind, flags, m.id, m.cfg.FirstNumber + uint64(m.number)}.append(b)
}

// room is the size of the largest datagram before it is sealed.
func (m *Member) room() int { return m.cfg.Datagram - m.seal.overhead() }

// soon makes sure that the peers are scanned by then.
func (m *Member) soon(at time.Duration) { m.scanAt = min(m.scanAt, at) }

func (m *Member) random(limit time.Duration) time.Duration {
	if limit <= 0 {
		return 0
	}
	return time.Duration(m.cfg.Rand.Int64N(int64(limit)))
}

// crowd scales a delay by the size of the group.
func (m *Member) crowd(each time.Duration) time.Duration {
	return each * time.Duration(len(m.peers))
}

// spread is the time over which the members stagger their answers to one datagram. It is
// zero in a small group, where a timer would cost more than the answers do.
func (m *Member) spread() time.Duration {
	const each, few = 20 * time.Microsecond, 12
	return max(0, m.crowd(each)-few*each)
}

// silence is how long a peer may go unheard. It grows with the group, as each heartbeat
// wakes every member. A reader that holds up data gets no more than Patience.
func (m *Member) silence() time.Duration {
	return max(m.cfg.Patience, min(time.Duration(m.stats.Members)*100*time.Millisecond, 4*time.Second))
}
