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

	// A reader is odd if it loses heavyLoss, and oddMargin more than another. If it still does at
	// slowRate datagrams a second, no bottleneck is to blame. Its rounds are short, as all wait for them.
	heavyLoss, oddMargin = 0.4, 0.3
	slowRate, oddRound   = 500, 32
)

// pacer is a token bucket whose rate finds a bottleneck that drops without queueing. When
// loss rises it tries the rate that got through. If the loss stays and less gets through,
// it was random: the rate is restored, and that loss becomes the usual one.
type pacer struct {
	rate, ceiling float64 // bytes a second; infinite until something limits them
	tokens, least float64
	filled        time.Duration

	usual      float64 // share of datagrams that is lost at any rate
	suspect    outcome // what began the current trial, or zero
	untried    float64 // the rate before it
	odd        *peer   // the reader for whom alone the rate is down
	unhindered float64 // the rate before that
	calmRounds int
	best       float64 // bytes a second that got through in a recent round without congestion

	// The current round.
	round        int
	first        int64 // the datagram number at its start
	began, busy  time.Duration
	bytes, count float64
	held         bool // the rate held something back
	lastSent     time.Duration
	backlog      bool
}

// An outcome is the share of datagrams that a reader lost, and how many a second it got.
type outcome struct{ loss, arrivals float64 }

// lossSample is one reader's outcome since its first report of a round.
type lossSample struct {
	outcome
	valid bool
	round int
	seen  int64
	got   uint32
	busy  time.Duration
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
	p.count++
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
func (p *pacer) observe(now time.Duration, s *lossSample, seen int64, got uint32) {
	busy := p.busy
	if p.backlog {
		busy += now - p.lastSent
	}
	switch n := seen - s.seen; {
	case seen < p.first:
	case s.round != p.round:
		*s = lossSample{round: p.round, seen: seen, got: got, busy: busy}
	case n >= p.roundSize():
		arrived := float64(got - s.got)
		s.outcome = outcome{max(0, 1-arrived/float64(n)), arrived / max(busy-s.busy, time.Millisecond).Seconds()}
		s.valid = true
	}
}

// roundSize is how many datagrams a round needs.
func (p *pacer) roundSize() int64 {
	if p.odd == nil {
		return roundDatagrams
	}
	return int64(min(roundDatagrams, oddRound*max(1, p.rate/p.slow())))
}

func (p *pacer) slow() float64 { return max(minRate, slowRate*p.least) }

// judge ends the round once the readers have told of it. number is the last datagram's.
// It reports whether it lowered the rate, or a reader that no rate would help.
func (p *pacer) judge(now time.Duration, number int64, peers []*peer) (congested bool, unfit *peer) {
	if now-p.began < roundTime || number-p.first < p.roundSize() {
		return false, nil
	}
	var worst *peer
	least := 1.0
	for _, q := range peers {
		switch s := &q.progress; {
		case s.state != readerOpen:
		case s.loss.round == p.round && s.loss.valid:
			if worst == nil || s.loss.loss > worst.progress.loss.loss {
				worst = q
			}
			least = min(least, s.loss.loss)
		case number-p.first < 20*p.roundSize():
			return false, nil
		}
	}
	if worst == nil {
		return false, nil
	}
	switch o := worst.progress.loss.outcome; {
	case p.busy == 0 || p.count == 0:
	case o.loss < max(heavyLoss, least+oddMargin):
		p.odd = nil
		p.adjust(o)
		congested = p.suspect.loss > 0
	case p.odd != nil && p.rate <= p.slow():
		p.odd, unfit = worst, worst
	default:
		p.slowDown(worst, o)
		congested = true
	}
	p.round++
	p.first, p.began, p.bytes, p.count, p.held = number, now, 0, 0, false
	p.busy, p.lastSent = 0, now
	return congested, unfit
}

// slowDown tries the rate that got through to an odd reader.
func (p *pacer) slowDown(odd *peer, o outcome) {
	if p.odd == nil {
		p.unhindered = p.rate
	}
	through := min(o.arrivals*p.bytes/p.count, p.rate*(1-o.loss))
	p.rate = min(p.rate, max(p.slow(), 0.95*through))
	p.odd, p.suspect, p.calmRounds, p.best = odd, outcome{}, 0, 0
}

// release restores the rate, if it is down for a reader that is one no more.
func (p *pacer) release(reader *peer) {
	if p.odd == reader {
		p.odd, p.rate = nil, p.unhindered
	}
}

func (p *pacer) adjust(o outcome) {
	before, loss := p.suspect, o.loss
	p.suspect = outcome{}
	through := min(o.arrivals*p.bytes/p.count, p.rate*(1-loss))
	switch stayed := before.loss > 0 && loss > before.loss-(before.loss-p.usual)/3; {
	case stayed && o.arrivals < 0.93*before.arrivals:
		p.rate, p.usual = p.untried, min(loss, before.loss, 0.4)
	case loss > p.usual*1.25+lossMargin:
		if !stayed {
			p.untried = p.rate
		}
		p.suspect, p.calmRounds = o, 0
		// A reader that stalled in this round says little about the link.
		p.rate = max(minRate, 0.95*min(p.rate, max(through, p.best)/(1-p.usual)))
		p.best = 0
	default:
		if p.best > 0 {
			through = min(through, 2*p.best) // reports that arrive together overstate it
		}
		p.best += (through - p.best) / 2
		if loss < p.usual {
			p.usual += (loss - p.usual) / 8
		}
		if p.held {
			p.calmRounds++
			p.rate *= 1 + min(0.02*float64(p.calmRounds), 0.25)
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
