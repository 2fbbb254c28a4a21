package rsp

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// These are matched by the errors that end a Stream. A clean end is io.EOF.
var (
	ErrEvicted    = errors.New("evicted")
	ErrWriterLost = errors.New("the writer is gone")
)

const firstRetry = 4 * time.Millisecond

// A peer is another member. Each side repeats its entry in greetings until the other has
// acknowledged the latest revision, and believes nothing until its own nonce comes back.
type peer struct {
	id             uint64
	seal           seal
	history        history
	tag            [16]byte
	name           string
	window, buffer int64
	heard          time.Duration // or first met, until it is proven
	pingAt         time.Duration

	nonce, echo     uint64
	proven          bool
	greeted         uint64 // the number of its latest greeting
	revision, acked uint32 // of our entry
	theirs          uint32 // the revision of its entry
	greetAt, retry  time.Duration

	// Reading its stream. Each eviction ends a turn, and the reader asks for the next.
	want, had uint32
	stream    *Stream
	unread    *Stream // ended by eviction, and not touched since

	progress  progress   // as a reader of our stream
	probation *probation // if it has ever been on one
}

func (p *peer) String() string {
	if p.name == "" {
		return fmt.Sprintf("member %016x", p.id)
	}
	return fmt.Sprintf("%q", p.name)
}

func (p *peer) settled() bool { return p.proven && p.acked == p.revision }

func (m *Member) meet(now time.Duration, h header, s seal) *peer {
	p := &peer{id: h.sender, seal: s, heard: now, nonce: m.cfg.Rand.Uint64() | 1, want: 1, greetAt: Never}
	p.probation = m.probations[p.id]
	p.history.restart(h.number - 1)
	p.greeted = h.number - 1
	m.byID[p.id] = p
	m.peers = append(m.peers, p)
	m.revise(now, p)
	return p
}

// makeRoom keeps recordings of former members from locking new ones out.
func (m *Member) makeRoom(now time.Duration) bool {
	if len(m.peers) < MaxMembers {
		return true
	}
	i := slices.IndexFunc(m.peers, func(p *peer) bool { return !p.proven })
	if i >= 0 {
		m.forget(now, m.peers[i], nil)
	}
	return i >= 0
}

// revise notes that our entry for p has changed.
func (m *Member) revise(now time.Duration, p *peer) {
	p.revision++
	p.retry = firstRetry
	m.greet(now, p)
}

func (m *Member) greet(now time.Duration, p *peer) {
	p.greetAt = min(p.greetAt, now+m.random(m.spread()))
	m.soon(p.greetAt)
}

// part ends both streams between this member and p.
func (m *Member) part(now time.Duration, p *peer, cause error) {
	if p.stream != nil {
		p.stream.end(cause)
	}
	if p.proven {
		m.stats.Members--
	}
	p.proven, p.want, p.had, p.theirs = false, 1, 0, 0
	p.progress, p.unread = progress{}, nil
	m.w.pacer.release(p)
	m.w.review(now)
}

func (m *Member) forget(now time.Duration, p *peer, cause error) {
	m.part(now, p, cause)
	delete(m.byID, p.id)
	m.peers = slices.DeleteFunc(m.peers, func(q *peer) bool { return q == p })
	if !m.joined {
		m.soon(now)
	}
}

func (m *Member) blame(p *peer) {
	m.stats.Evictions++
	m.events = append(m.events, Event{Kind: Evicted, Tag: p.tag, Name: p.name})
}

func (m *Member) forgive(now, late time.Duration) {
	for _, p := range m.peers {
		p.heard = min(now, p.heard+late)
		if p.progress.stuck != Never {
			p.progress.stuck = min(now, p.progress.stuck+late)
		}
	}
	if !m.joined {
		m.born = min(now, m.born+late)
	}
}

// scan queues what is due for each peer, and finds out when to look again.
func (m *Member) scan(now time.Duration) {
	silence, next, settled := m.silence(), Never, true
	for i := 0; i < len(m.peers); i++ {
		p := m.peers[i]
		if now-p.heard >= silence {
			if p.proven && p.progress.state != readerEvicted {
				m.blame(p)
			}
			m.forget(now, p, fmt.Errorf("%w: %v was silent for %v", ErrWriterLost, p, silence))
			i--
			continue
		}
		// Two missed heartbeats prove little under loss, so ask, many times.
		if p.pingAt = max(p.pingAt, p.heard+silence*9/16); now >= p.pingAt {
			p.pingAt = now + silence/32
			if p.proven {
				m.toPing, m.statusAt = append(m.toPing, uint32(p.id)), now
			}
		}
		if s := p.stream; s != nil {
			if due := min(s.ackAt, s.nakAt); now >= due {
				m.toReport = append(m.toReport, p)
			} else {
				next = min(next, due)
			}
		}
		if now >= p.greetAt {
			m.queueGreeting(now, p)
		}
		if at := p.testAt(); now >= at {
			m.toTest = append(m.toTest, p)
		} else {
			next = min(next, at)
		}
		next = min(next, p.pingAt, p.heard+silence, p.greetAt)
		settled = settled && p.settled()
	}
	if len(m.toGreet) > 0 {
		// Entries that are nearly due share the datagram.
		for _, p := range m.peers {
			if p.greetAt <= now+m.spread() {
				m.queueGreeting(now, p)
				next = min(next, p.greetAt)
			}
		}
	}
	if !m.joined {
		switch age := now - m.born; {
		case age < helloFor:
			next = min(next, m.born+helloFor)
		case settled || age >= joinLimit:
			m.joined = true
		default:
			next = min(next, m.born+joinLimit)
		}
	}
	m.scanAt = next
}

func (m *Member) queueGreeting(now time.Duration, p *peer) {
	m.toGreet = append(m.toGreet, p)
	p.greetAt = Never
	if !p.settled() {
		p.greetAt = now + p.retry + 2*m.spread()
		p.retry = max(firstRetry, min(p.retry*5/4, m.cfg.Patience/16))
	}
}

func (m *Member) beginGreeting() []byte {
	b := append(m.begin(kindGreeting, 0), m.cfg.Tag[:]...)
	b = le.AppendUint32(le.AppendUint32(b, uint32(m.cfg.Window)), uint32(m.cfg.Buffer))
	return append(append(b, byte(len(m.cfg.Name))), m.cfg.Name...)
}

func (m *Member) greeting(now time.Duration) []byte {
	b := m.beginGreeting()
	n := min(len(m.toGreet), (m.room()-len(b)-2)/entrySize)
	b = le.AppendUint16(b, uint16(n))
	for range n {
		p := shift(&m.toGreet)
		m.score(now, p, false)
		b = m.appendEntry(b, p)
	}
	return m.seal.close(b, 0)
}

func (m *Member) appendEntry(b []byte, p *peer) []byte {
	return entry{
		to: p.id, nonce: p.nonce, echo: p.echo, revision: p.revision, acked: p.theirs, ask: !p.settled(),
		want: p.want, turn: p.progress.turn, state: p.progress.state, start: m.w.offset(p.progress.start),
	}.append(b)
}

func (m *Member) onGreeting(now time.Duration, p *peer, h header, f *fields) {
	tag, window, buffer, name := f.take(len(p.tag)), f.u32(), f.u32(), f.take(int(f.u8()))
	e, ours := f.entryFor(m.id)
	if !ours || int64(h.number-p.greeted) <= 0 {
		return
	}
	p.greeted = h.number
	if e.nonce != p.echo {
		if p.proven {
			m.part(now, p, fmt.Errorf("%w by %v, which stopped hearing this member", ErrEvicted, p))
			p.heard = now
		}
		p.echo = e.nonce
		m.revise(now, p)
	}
	if e.ask || e.echo != p.nonce {
		m.greet(now, p)
	}
	if e.echo != p.nonce {
		return
	}
	if !p.proven {
		p.proven, p.heard = true, now
		p.history.restart(p.history.highest)
		p.tag, p.name = [16]byte(tag), string(name)
		p.window, p.buffer = min(int64(window), maxWindow), min(int64(buffer), maxWindow)
		m.stats.Members++
	}
	p.theirs, p.acked = e.revision, e.acked
	if p.settled() {
		m.score(now, p, true)
	}
	m.w.onWant(now, p, e.want)
	m.onTurn(now, p, e)
	m.soon(max(now, p.testAt()))
	if p.settled() && !e.ask {
		p.greetAt = Never
	} else if p.greetAt == Never {
		m.greet(now, p)
	}
	if !m.joined && now-m.born >= helloFor {
		m.soon(now)
	}
}

// onTurn follows what p says of our place in its stream.
func (m *Member) onTurn(now time.Duration, p *peer, e entry) {
	if p.want == 0 || e.turn != p.want {
		return
	}
	switch e.state {
	case readerOpen:
		if p.had != e.turn {
			p.had = e.turn
			p.stream = &Stream{m: m, p: p, tag: p.tag, name: p.name, base: e.start, ackAt: Never, nakAt: Never, askedAt: now - time.Second}
			m.events = append(m.events, Event{Kind: Opened, Stream: p.stream})
		}
	case readerEvicted:
		s := p.stream
		if s == nil {
			if p.had != e.turn {
				m.again(now, p)
			}
			return
		}
		// Where nobody reads, a new stream would only stall the writer once more.
		s.end(fmt.Errorf("%w by %v for making no progress or losing too much, after %d bytes", ErrEvicted, p, s.next))
		if p.unread = s; s.read == s.next {
			m.again(now, p)
		}
	}
}

// again asks for the turn after one that ended in eviction.
func (m *Member) again(now time.Duration, p *peer) {
	p.unread = nil
	p.want++
	m.revise(now, p)
}

func (m *Member) onGoodbye(now time.Duration, p *peer, h header, f *fields) {
	end := f.u64()
	if f.short {
		return
	}
	cause := io.EOF
	if s := p.stream; s != nil {
		if lost := int64(end-s.base) - s.next; lost != 0 {
			cause = fmt.Errorf("%w: %v left with %d bytes undelivered", ErrWriterLost, p, lost)
		} else if h.flags&flagCut != 0 {
			cause = fmt.Errorf("%w: %v left in the middle of a write", ErrWriterLost, p)
		}
	}
	m.forget(now, p, cause)
	delete(m.probations, p.id)
	if m.departed = append(m.departed, p.id); len(m.departed) > MaxMembers {
		shift(&m.departed)
	}
}
