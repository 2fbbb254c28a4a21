package rsp

import (
	"slices"
	"time"
)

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
