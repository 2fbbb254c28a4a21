// Package compress sends large messages in blocks, each compressed only where that saves time.
// doc/internals/protocol.md describes the blocks, and doc/internals/architecture.md the decision.
package compress

import (
	"math"
	"time"
)

const (
	// BlockSize is the most that one compressed block holds.
	BlockSize = 512 << 10
	// maxPlain keeps a plain block short enough for a change of the link to be noticed.
	maxPlain = 4 << 20
	// sampleSize is what is compressed on trial, to learn about the data.
	sampleSize = 32 << 10
	// minSaving is the share that compression must take off to pay for its decoding.
	minSaving = 0.1
	// The slower the link, the more a missed block costs, so samples are at most this far apart on it.
	maxPause = 10 * time.Millisecond

	// A block below minTimed arrives in one piece, and says nothing of the link.
	minTimed = 8 << 10
	// A plain probe follows probeAfter bytes that were too small on the wire to be timed,
	// or that shrank by more than maxShrink.
	probeSize  = 128 << 10
	probeAfter = 4 << 20
	maxShrink  = 64

	// The link's past fades by a factor of e over this many bytes, or this much transfer time.
	memoryBytes = 4 << 20
	memoryTime  = 25 * time.Millisecond
)

// A Pace is how long some bytes took to arrive. Only a receiver knows:
// a sender sees how fast its own socket buffer fills.
type Pace struct {
	Bytes int64
	Time  time.Duration
}

// An action is what to do with a message's next bytes.
type action int

const (
	plain  action = iota // send them as they are
	sample               // compress a few on trial, and ask again
	pack                 // compress them
)

// A policy decides for one link. It has no clock, and sees no data.
type policy struct {
	bytes, seconds float64 // the link's paces, faded
	speed          float64 // the compressor's, in bytes of input a second
	saving         float64 // the share that it last took off

	packing bool
	skip    int // bytes until the next sample
	backoff int
	untimed int // bytes since the last block that the receiver can time
	excess  int // bytes beyond maxShrink times what was sent
}

// rate is the link's bytes a second. An unknown link counts as slow: a needless
// compression costs a millisecond, and a missed one may cost seconds.
func (p *policy) rate() float64 {
	if p.bytes == 0 {
		return 0
	}
	return p.bytes / p.seconds
}

// paced takes a receiver's report, which may be a lie.
func (p *policy) paced(pace Pace) {
	if pace.Bytes <= 0 || pace.Time < 0 {
		return
	}
	bytes, seconds := float64(pace.Bytes), max(pace.Time, time.Microsecond).Seconds()
	// No report outweighs the memory, so one pause of the receiver is soon forgotten.
	weight := max(bytes/memoryBytes, seconds/memoryTime.Seconds())
	fade, scale := math.Exp(-weight), 1/max(weight, 1)
	p.bytes, p.seconds = p.bytes*fade+bytes*scale, p.seconds*fade+seconds*scale
	if !p.packing && p.pays() {
		p.skip = 0
	}
}

// pays reports whether compressing and then sending is sooner done than sending.
func (p *policy) pays() bool { return p.saving >= minSaving && p.rate() < p.speed*p.saving }

// next says what to do with how many of a message's remaining bytes.
func (p *policy) next(left int) (action, int) {
	p.packing = p.packing && p.pays()
	switch {
	case p.packing && max(p.untimed, p.excess) >= probeAfter:
		return plain, min(left, probeSize)
	case p.packing:
		return pack, min(left, BlockSize)
	case p.skip <= 0 && left >= sampleSize:
		return sample, sampleSize
	default:
		return plain, min(left, max(p.skip, BlockSize), maxPlain)
	}
}

// compressed takes the outcome of a sample or a block, and reports whether it is worth sending.
func (p *policy) compressed(in, out int, took time.Duration) bool {
	saving := 1 - float64(out)/float64(in)
	if in < sampleSize { // a message's tail says little about the next one
		return saving >= minSaving
	}
	// The compressor races through random data, which says nothing of its speed on the rest.
	if p.saving = saving; saving >= minSaving {
		speed := float64(in) / max(took, time.Microsecond).Seconds()
		if p.speed == 0 {
			p.speed = speed
		}
		p.speed += (speed - p.speed) / 4
	}
	if p.packing = p.pays(); p.packing {
		p.skip, p.backoff = 0, 0
	} else {
		p.backoff = int(max(BlockSize, min(2*float64(p.backoff), p.rate()*maxPause.Seconds(), 4*maxPlain)))
		p.skip = p.backoff
	}
	return saving >= minSaving
}

// sent takes note of a block that held in bytes, and was out bytes long.
func (p *policy) sent(in, out int) {
	p.skip = max(p.skip-in, 0)
	p.excess = max(p.excess+in-maxShrink*out, 0)
	if p.untimed = min(p.untimed+in, probeAfter); out >= minTimed {
		p.untimed = 0
	}
}
