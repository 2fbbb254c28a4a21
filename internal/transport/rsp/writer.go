package rsp

import (
	"math"
	"time"
)

const (
	// tailProbe is how long after its last datagram a writer says where the stream ends.
	tailProbe = 500 * time.Microsecond
	// fullPause is how long a reader without room is left alone.
	fullPause = 10 * time.Millisecond
)

// writer is the member's own stream.
type writer struct {
	m    *Member
	ring ring
	// Bytes up to floor are acknowledged by all, up to sent were sent, and up to end written.
	floor, sent, end int64
	limit            int64 // the readers have room up to here
	flushTo          int64
	open             bool // a Write is under way
	readers          int

	repairs  spans    // to be sent
	repaired []repair // oldest first

	flight flight
	pacer  pacer
	meter  meter

	probeAt, backoff time.Duration
	askAt            time.Duration // acknowledgements that nobody waits for are collected then
}

// A repair is a span that was sent again, in the datagram of that number.
type repair struct {
	span
	number int64
}

func (w *writer) init(m *Member, now time.Duration) {
	*w = writer{m: m, limit: math.MaxInt64, probeAt: Never, askAt: Never, backoff: tailProbe}
	w.flight.init()
	w.pacer.init(now, m.cfg.Bandwidth, m.cfg.Datagram)
}

// Write appends as much of p as the window has room for. Calls up to the next EndWrite
// make one Write: no reader starts inside it, and its last short datagram waits for its end.
func (m *Member) Write(now time.Duration, p []byte) int {
	w := &m.w
	n := min(len(p), m.Room())
	if n == 0 {
		return 0
	}
	w.open = true
	if w.readers > 0 {
		w.ring.reserve(span{w.floor, w.end}, w.end+int64(n))
		w.ring.put(p[:n], w.end)
	}
	w.end += int64(n)
	if w.readers == 0 {
		w.floor, w.sent = w.end, w.end
	}
	w.arm(now)
	return n
}

// EndWrite marks the end of a Write, and lets waiting readers in.
func (m *Member) EndWrite(now time.Duration) {
	if m.w.open && !m.leaving {
		m.w.open = false
		m.w.admitWaiting(now)
	}
}

// Room is how many bytes Write would take.
func (m *Member) Room() int {
	if m.leaving {
		return 0
	}
	return m.cfg.Window - int(m.w.end-m.w.floor)
}

// Flush hurries the acknowledgement of all that was written, and returns a mark for Flushed.
func (m *Member) Flush(now time.Duration) int64 {
	w := &m.w
	if w.flushTo < w.end && w.floor < w.end && w.sent == w.end {
		w.probeAt, w.backoff = now, tailProbe
	}
	w.flushTo = w.end
	return w.end
}

// Sent counts the written bytes that have left, or had no reader.
func (m *Member) Sent() int64 { return m.w.sent }

// Flushed reports whether each reader has acknowledged the bytes before mark, or is a reader no more.
func (m *Member) Flushed(mark int64) bool { return m.w.floor >= mark }

func (w *writer) offset(position int64) uint64 { return w.m.cfg.FirstOffset + uint64(position) }

func (w *writer) payload() int64 { return int64(w.m.room() - headerSize - offsetSize) }

// fresh is how many bytes may be sent for the first time.
func (w *writer) fresh() int64 {
	end := w.end
	if w.open && w.flushTo <= w.sent {
		end -= (end - w.sent) % w.payload()
	}
	if w.flight.full() {
		return 0
	}
	return max(0, min(end, w.limit)-w.sent)
}

// blocked reports whether only word from a reader lets more be sent.
func (w *writer) blocked() bool {
	return w.end > w.sent && (w.flight.full() || w.limit <= w.sent) || w.m.Room() == 0 && w.fresh() == 0
}

func (w *writer) deadline(now time.Duration) time.Duration {
	at := min(w.probeAt, w.askAt)
	if len(w.repairs) > 0 || w.fresh() > 0 {
		at = min(at, max(now, w.pacer.ready()))
	}
	return at
}

// batch returns repairs and then new data, in datagrams of one size.
func (w *writer) batch(now time.Duration) []byte {
	m, payload := w.m, w.payload()
	if len(w.repairs) == 0 && w.fresh() == 0 || !w.pacer.allows(now) {
		return nil
	}
	count := min(maxBatch/m.cfg.Datagram, maxBatchCount)
	if len(w.repairs) == 0 {
		count = int(min(int64(count), w.fresh()/payload+1))
	}
	b, before, stride := m.buffer(count*m.cfg.Datagram), w.sent, w.flight.stride()
	for ; count > 0 && w.pacer.tokens > 0; count-- {
		n := w.take(payload)
		size := int(n.to - n.from)
		if size == 0 {
			break
		}
		at := len(b)
		b = le.AppendUint64(m.header(b, kindData, stride), w.offset(n.from))
		b = b[:len(b)+size]
		w.ring.get(b[len(b)-size:], n.from)
		b = m.seal.close(b, at)
		w.flight.bytes += cost(size)
		w.pacer.spend(len(b) - at)
		if int64(size) < payload {
			break
		}
	}
	w.flight.mark(now, m.number)
	m.stats.BytesSent += uint64(w.sent - before)
	w.meter.add(now, w.sent-before)
	more := w.open || w.sent < w.end || len(w.repairs) > 0
	w.pacer.sent(now, more)

	w.backoff = tailProbe
	switch {
	case more:
		// Reports are on their way, and the next batch shows this one's losses.
		w.backoff = min(max(2*tailProbe, w.flight.roundTrip/2), w.longestPause())
		w.probeAt = max(now, w.pacer.ready()) + w.backoff
	case before < w.flushTo && w.sent >= w.flushTo:
		w.probeAt = now
	default:
		w.probeAt = now + tailProbe
	}
	w.arm(now)
	return b
}

// take picks the bytes of the next datagram. Repairs do not wait for the flight: they
// replace what has left it, and one frozen reader must not make the others look stuck.
func (w *writer) take(payload int64) span {
	if len(w.repairs) == 0 {
		from := w.sent
		w.sent += min(payload, w.fresh())
		return span{from, w.sent}
	}
	n := w.repairs[0]
	if len(w.repairs) > 1 {
		n.to = w.sent // a short datagram would end the batch
	}
	n.to = min(n.to, n.from+payload)
	w.repairs.remove(n)
	if len(w.repaired) == maxSpans {
		shift(&w.repaired)
	}
	w.repaired = append(w.repaired, repair{n, w.m.number + 1})
	w.m.stats.RepairsSent++
	return n
}

// queueRepairs takes the gaps of a reader that had heard up to the datagram seen. Repairs
// sent after that one are still on their way, which merges requests without any timer.
func (w *writer) queueRepairs(gaps *spans, seen int64) {
	for i := len(w.repaired) - 1; i >= 0 && w.repaired[i].number > seen && len(*gaps) > 0; i-- {
		gaps.remove(w.repaired[i].span)
	}
	for _, n := range *gaps {
		if n = (span{max(n.from, w.floor), min(n.to, w.sent)}); n.from < n.to && len(w.repairs) < maxSpans {
			w.repairs.add(n)
		}
	}
}

// longestPause leaves a reader many chances to answer before it is evicted.
func (w *writer) longestPause() time.Duration {
	return max(tailProbe, min(w.m.cfg.Patience/24, 50*time.Millisecond))
}

// arm makes sure that a writer that waits for its readers will ask them.
func (w *writer) arm(now time.Duration) {
	if w.askAt == Never && w.readers > 0 {
		w.askAt = now + min(max(20*time.Millisecond, w.m.crowd(time.Millisecond/2)), w.m.cfg.Patience/4)
	}
	if w.probeAt == Never && w.blocked() {
		w.probeAt, w.backoff = now+tailProbe, tailProbe
	}
}

// probe goes with each status. It evicts readers that are stuck, and lists those who must report.
func (w *writer) probe(now time.Duration, ask []uint32) []uint32 {
	due := now >= w.askAt
	urgent := due || w.blocked() || w.floor < w.flushTo && w.sent >= w.flushTo
	owed := false
	for _, p := range w.m.peers {
		s := &p.progress
		switch {
		case s.state != readerOpen:
		case !w.lags(s) && s.seen >= w.flight.last:
			s.stuck = Never
		case s.stuck != Never && now-s.stuck >= w.m.cfg.Patience:
			w.evict(now, p, w.unreached(now, s))
		default:
			owed, s.stuck = true, min(s.stuck, now)
			// One that is only full says when it has room. Asked sooner, it would offer crumbs.
			full, waited := s.next >= w.sent && s.seen >= w.flight.last, now-s.stuck
			if urgent && (!full || waited >= fullPause) || waited >= w.m.cfg.Patience/4 {
				ask = append(ask, uint32(p.id))
			}
		}
	}
	if due || !owed {
		w.askAt = Never
	}
	if !owed {
		w.probeAt = Never
		return ask
	}
	w.probeAt = now + w.backoff
	if len(ask) > 0 {
		w.probeAt += w.m.spread()
	}
	w.backoff = min(2*w.backoff, w.longestPause())
	w.arm(now)
	return ask
}
