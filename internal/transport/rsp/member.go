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

import "time"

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

	probations map[uint64]*probation // also of the forgotten, who may speak again

	toGreet, toReport, toTest []*peer
	toPing, toAsk             []uint32
	gaps                      spans // scratch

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
		cfg: cfg, id: cfg.Rand.Uint64(), byID: map[uint64]*peer{}, probations: map[uint64]*probation{},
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

// SetDatagram changes Config.Datagram, within its bounds, for a path whose MTU has changed.
func (m *Member) SetDatagram(size int) {
	m.cfg.Datagram = max(MinDatagram, min(size, MaxDatagram, m.cfg.Window/2))
	m.w.pacer.least = float64(m.cfg.Datagram)
}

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
