package rsp

import "time"

// Deadline is when Poll is next due. It may have passed.
func (m *Member) Deadline() time.Duration {
	switch {
	case m.Left():
		return Never
	case m.leaving:
		return m.goodbyeAt
	case m.queued():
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

func (m *Member) queued() bool { return len(m.toGreet)+len(m.toReport)+len(m.toTest) > 0 }

func (m *Member) next(now time.Duration) []byte {
	if m.leaving {
		return m.goodbye(now)
	}
	if now >= m.scanAt && !m.queued() {
		m.scan(now)
	}
	if len(m.toGreet) > 0 {
		return m.greeting(now)
	}
	for len(m.toTest) > 0 {
		if p := shift(&m.toTest); p.testAt() <= now {
			return m.testGreeting(now, p)
		}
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
