package rsp

import (
	"math"
	"time"
)

type readerState byte

const (
	readerNone    readerState = iota // the peer does not read
	readerWaiting                    // for the end of a Write
	readerOpen
	readerEvicted
)

// A progress is what the writer knows of one reader.
type progress struct {
	state       readerState
	turn        uint32
	start       int64
	next, limit int64         // it has the bytes before next, and room for those before limit
	seen        int64         // the latest datagram that reached it
	stuck       time.Duration // since when it has owed an answer or progress
	prompt      time.Duration // when it last got a datagram without much queueing
	reported    time.Duration // when it last did
	loss        lossSample
}

// onWant follows a peer's wish to read, to read again, or to stop.
func (w *writer) onWant(now time.Duration, p *peer, want uint32) {
	if want == p.progress.turn {
		return
	}
	p.progress = progress{turn: want}
	if want != 0 {
		p.progress.state = readerWaiting
	}
	w.m.revise(now, p)
	w.admitWaiting(now)
	w.review(now)
}

func (w *writer) admitWaiting(now time.Duration) {
	if w.open {
		return
	}
	for _, p := range w.m.peers {
		if p.progress.state == readerWaiting && !p.barred() {
			p.progress = progress{
				state: readerOpen, turn: p.progress.turn, start: w.end, next: w.end, limit: w.end + p.window,
				seen: w.m.number, stuck: Never, prompt: now,
			}
			w.m.revise(now, p)
			w.review(now)
		}
	}
}

// unreached reports whether a reader that is stuck still asks for bytes, and so is neither frozen nor full.
func (w *writer) unreached(now time.Duration, s *progress) bool {
	return s.next < min(w.sent, s.limit) && now-s.reported < w.m.cfg.Patience/4 && s.reported-s.stuck > w.m.cfg.Patience/2
}

// evict ends p's turn. One that is unfit has to pass a test for the next.
func (w *writer) evict(now time.Duration, p *peer, unfit bool) {
	if unfit {
		w.m.bar(now, p)
	}
	w.pacer.release(p)
	p.progress.state = readerEvicted
	w.m.blame(p)
	w.m.revise(now, p)
	w.review(now)
}

// lags reports whether a reader misses bytes, or has no room for those that wait.
func (w *writer) lags(s *progress) bool {
	return s.next < w.sent || s.limit <= w.sent && w.sent < w.end
}

func (w *writer) onReport(now time.Duration, p *peer, r report, f *fields) {
	m, s := w.m, &p.progress
	next, seen := int64(r.next-m.cfg.FirstOffset), int64(r.seen-m.cfg.FirstNumber)
	// Anything else is overtaken, of an earlier turn, or false.
	if s.state != readerOpen || next < s.next || next > max(w.sent, s.start) || seen < 0 || seen > m.number {
		return
	}
	if m.gaps = f.gaps(m.gaps, next); f.short {
		return
	}
	limit := max(s.limit, next+min(int64(r.room), maxWindow))
	advanced := next > s.next || limit > s.limit && next >= w.sent
	if w.flight.prompt(now, seen) {
		s.prompt = now
	}
	s.next, s.limit, s.seen, s.reported = next, limit, max(s.seen, seen), now
	if advanced || !w.lags(s) {
		s.stuck = Never
	}
	w.queueRepairs(&m.gaps, seen)
	w.pacer.observe(now, &s.loss, seen, r.got)
	w.review(now)
	if congested, unfit := w.pacer.judge(now, m.number, m.peers); unfit != nil {
		w.evict(now, unfit, true)
	} else if congested {
		w.flight.overflowed()
	}
}

// review moves the window to the slowest reader.
func (w *writer) review(now time.Duration) {
	floor, seen, buffer, prompt := w.end, w.m.number, 2*int64(w.m.cfg.Window), now
	w.limit, w.readers = math.MaxInt64, 0
	for _, p := range w.m.peers {
		if s := &p.progress; s.state == readerOpen {
			floor, seen, buffer = min(floor, s.next), min(seen, s.seen), min(buffer, p.buffer)
			w.limit, prompt = min(w.limit, s.limit), min(prompt, s.prompt)
			w.readers++
		}
	}
	// What lies before every reader's start need not be sent.
	w.floor, w.sent = floor, max(w.sent, floor)
	w.repairs.remove(span{0, floor})
	for len(w.repaired) > 0 && w.repaired[0].to <= floor {
		shift(&w.repaired)
	}
	w.flight.land(now, seen, buffer, now-prompt)
	if floor == w.end && w.flight.bytes == 0 {
		w.probeAt, w.askAt = Never, Never
	} else {
		w.arm(now)
	}
}

func (w *writer) slowest() (slowest *peer) {
	for _, p := range w.m.peers {
		if s := &p.progress; s.state == readerOpen &&
			(slowest == nil || s.next < slowest.progress.next || s.next == slowest.progress.next && s.limit < slowest.progress.limit) {
			slowest = p
		}
	}
	return slowest
}
