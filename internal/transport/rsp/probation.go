package rsp

import (
	"fmt"
	"time"
)

const (
	// A test is so many greetings, one by one, that are padded to the size of data.
	testDatagrams, testPasses = 21, 16
	testGap                   = 2 * time.Millisecond
	testAnswer                = 40 * time.Millisecond
	testPause                 = time.Second

	// A reader that passes and then fails again waits twice as long each time for its test.
	longestBan = time.Minute
	pardon     = 10 * time.Minute
)

// A probation keeps a reader that the network failed from its next turn, until it passes a test.
// Its own word would not do: it answers whatever is small, and what it gets at all.
type probation struct {
	barred   bool
	reported bool // the owner knows the cause
	ban      time.Duration
	since    time.Duration // of the last eviction

	dueAt         time.Duration
	pending       bool // the peer's latest revision has gone out padded only
	sent, arrived int  // of the present test
}

// bar puts p on probation.
func (m *Member) bar(now time.Duration, p *peer) {
	var ban time.Duration
	old := m.probations[p.id]
	if old != nil && now-old.since < pardon {
		ban = min(max(2*old.ban, testPause), longestBan)
	} else if old == nil && len(m.probations) >= MaxMembers {
		m.dropOldestProbation()
	}
	p.probation = &probation{barred: true, ban: ban, since: now, dueAt: now + ban}
	m.probations[p.id] = p.probation
	m.soon(now + ban)
}

func (m *Member) dropOldestProbation() {
	oldest, since := uint64(0), Never
	for id, b := range m.probations {
		if b.since < since || b.since == since && id < oldest {
			oldest, since = id, b.since
		}
	}
	delete(m.probations, oldest)
}

func (p *peer) barred() bool { return p.probation != nil && p.probation.barred }

// testAt is when p's next test datagram is due. One that has not asked for a turn gets none.
func (p *peer) testAt() time.Duration {
	if !p.barred() || !p.settled() || p.progress.state != readerWaiting {
		return Never
	}
	return p.probation.dueAt
}

// testGreeting revises p's entry in one large datagram. If that is lost, a small one repeats it as usual.
func (m *Member) testGreeting(now time.Duration, p *peer) []byte {
	p.revision++
	p.probation.pending = true
	p.retry, p.greetAt = firstRetry, now+testAnswer+2*m.spread()+2*min(m.w.flight.shortest, testAnswer)
	m.soon(p.greetAt)
	b := m.appendEntry(le.AppendUint16(m.beginGreeting(), 1), p)
	return m.seal.close(append(b, make([]byte, m.room()-len(b))...), 0)
}

// score notes the fate of the test datagram that is on its way to p, if there is one.
func (m *Member) score(now time.Duration, p *peer, arrived bool) {
	b := p.probation
	if b == nil || !b.pending {
		return
	}
	b.pending, b.dueAt = false, now+testGap
	if b.sent++; arrived {
		b.arrived++
	}
	switch {
	case b.arrived == testPasses:
		b.barred = false
		m.w.admitWaiting(now)
	// The first test runs to its end, to tell heavy loss from a size that never arrives.
	case b.sent == testDatagrams, b.reported && b.sent-b.arrived > testDatagrams-testPasses:
		if !b.reported {
			m.events = append(m.events, Event{Kind: Barred, Tag: p.tag, Name: p.name, Cause: b.cause(m.cfg.Datagram)})
		}
		b.reported, b.sent, b.arrived, b.dueAt = true, 0, 0, now+testPause
	}
}

func (b *probation) cause(datagram int) error {
	if b.arrived == 0 {
		return fmt.Errorf("it gets small datagrams but none of %d bytes, so its MTU or that of a switch on the way is smaller than this host's", datagram)
	}
	return fmt.Errorf("it loses too many datagrams (%d of %d in a test)", b.sent-b.arrived, b.sent)
}

// Barred reports whether the member with that tag is on probation.
func (m *Member) Barred(tag [16]byte) bool {
	for _, p := range m.peers {
		if p.tag == tag && p.barred() {
			return true
		}
	}
	return false
}
