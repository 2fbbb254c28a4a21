package rsp

import (
	"math"
	"time"
)

const (
	// burst is how much sending time the bucket saves up, as timers are good to a millisecond.
	burst = 2500 * time.Microsecond
	// A round lasts long enough for its share of losses to mean something.
	roundTime, roundDatagrams = 10 * time.Millisecond, 200
	// lossMargin is the loss above the usual that looks like congestion.
	lossMargin = 0.08
	minRate    = 256 << 10
)

// pacer is a token bucket whose rate finds a bottleneck that drops without queueing. When
// loss rises it tries the rate that got through. If the loss stays it was random: the rate
// is restored, and that loss becomes the usual one.
type pacer struct {
	rate, ceiling float64 // bytes a second; infinite until something limits them
	tokens, least float64
	filled        time.Duration

	usual      float64 // share of datagrams that is lost at any rate
	suspect    float64 // the loss that began the current trial, or 0
	untried    float64 // the rate before it
	calmRounds int

	// The current round.
	round       int
	first       int64 // the datagram number at its start
	began, busy time.Duration
	bytes       float64
	held        bool // the rate held something back
	lastSent    time.Duration
	backlog     bool
}

// lossSample is one reader's loss in a round.
type lossSample struct {
	round int
	seen  int64
	got   uint32
	share float64
	valid bool
}

func (p *pacer) init(now time.Duration, bandwidth int64, datagram int) {
	*p = pacer{ceiling: math.Inf(1), least: float64(datagram), filled: now, began: now, round: 1}
	if bandwidth > 0 {
		p.ceiling = float64(bandwidth)
	}
	p.rate, p.tokens = p.ceiling, p.least
}

func (p *pacer) allows(now time.Duration) bool {
	if math.IsInf(p.rate, 1) {
		p.tokens = 2 * maxBatch
	} else {
		p.tokens = min(p.tokens+p.rate*(now-p.filled).Seconds(), max(p.least, p.rate*burst.Seconds()))
	}
	p.filled = now
	return now >= p.ready() && p.tokens > 0
}

// ready is when the bucket holds enough for a batch that is worth a system call.
func (p *pacer) ready() time.Duration {
	want := max(1, min(maxBatch, p.rate*burst.Seconds()/4))
	if p.tokens >= want || math.IsInf(p.rate, 1) {
		return p.filled
	}
	return p.filled + time.Duration((want-p.tokens)/p.rate*float64(time.Second)) + time.Microsecond
}

func (p *pacer) spend(n int) {
	p.tokens -= float64(n)
	p.bytes += float64(n)
}

// sent ends a batch. Time without a backlog is left out of the measured rate.
func (p *pacer) sent(now time.Duration, backlog bool) {
	if p.backlog {
		p.busy += now - p.lastSent
	}
	p.lastSent, p.backlog = now, backlog
	p.held = p.held || backlog && p.ready() > now
}

// observe takes a reader's count of datagrams up to the one seen.
func (p *pacer) observe(s *lossSample, seen int64, got uint32) {
	switch n := seen - s.seen; {
	case seen < p.first:
	case s.round != p.round:
		*s = lossSample{round: p.round, seen: seen, got: got}
	case n >= roundDatagrams:
		s.share, s.valid = max(0, 1-float64(got-s.got)/float64(n)), true
	}
}

// judge ends the round once the readers have told of it. number is the last datagram's.
func (p *pacer) judge(now time.Duration, number int64, peers []*peer) {
	if now-p.began < roundTime || number-p.first < roundDatagrams {
		return
	}
	worst := -1.0
	for _, q := range peers {
		switch s := &q.seat; {
		case s.state != seatOpen:
		case s.loss.round == p.round && s.loss.valid:
			worst = max(worst, s.loss.share)
		case number-p.first < 20*roundDatagrams:
			return
		}
	}
	if worst < 0 {
		return
	}
	if p.busy > 0 {
		p.adjust(worst, min(p.rate, p.bytes/p.busy.Seconds()))
	}
	p.round++
	p.first, p.began, p.busy, p.bytes, p.held = number, now, 0, 0, false
}

func (p *pacer) adjust(loss, sending float64) {
	suspect := p.suspect
	p.suspect = 0
	switch {
	case suspect > 0 && loss > suspect-(suspect-p.usual)/3:
		p.rate, p.usual = p.untried, min(loss, suspect, 0.5)
	case loss > p.usual*1.25+lossMargin:
		p.suspect, p.untried, p.calmRounds = loss, p.rate, 0
		p.rate = max(minRate, 0.95*sending*(1-loss)/(1-p.usual))
	default:
		if loss < p.usual {
			p.usual += (loss - p.usual) / 8
		}
		if p.held {
			p.calmRounds++
			p.rate *= 1 + min(0.01*float64(p.calmRounds), 0.25)
		}
	}
	p.rate = min(p.rate, p.ceiling)
}

// meter measures a rate over the last tenth of a second or so.
type meter struct {
	since       time.Duration
	bytes, rate int64
}

const meterPeriod = 100 * time.Millisecond

func (m *meter) add(now time.Duration, n int64) {
	if now-m.since >= meterPeriod {
		m.rate, m.since, m.bytes = m.read(now), now, 0
	}
	m.bytes += n
}

func (m *meter) read(now time.Duration) int64 {
	switch age := now - m.since; {
	case age >= 10*meterPeriod:
		return 0
	case age >= meterPeriod || m.rate == 0:
		return int64(float64(m.bytes) / max(age, time.Millisecond).Seconds())
	}
	return m.rate
}
