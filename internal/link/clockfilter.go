package link

import (
	"cmp"
	"slices"
	"time"
)

const (
	// clockWindow is how many exchanges the filter chooses from.
	clockWindow = 8
	// Two clocks are taken to drift apart by at most one part in this many: 100 ppm.
	driftRatio = 10_000
)

// A reading is a node's two clocks at one moment.
type reading struct {
	steady time.Duration // monotonic, from the node's start
	wall   time.Duration // from the Unix epoch
}

// An exchange is a ping and its pong. It compares steady clocks, which nobody can set.
type exchange struct {
	at        time.Duration // on this node's steady clock
	roundTrip time.Duration
	ahead     time.Duration // the peer's steady clock less this node's
}

// doubt bounds the error of e.ahead: all of the delay may have been one way, and clocks drift.
func (e exchange) doubt(now time.Duration) time.Duration {
	return e.roundTrip/2 + (now-e.at)/driftRatio
}

// A clockFilter estimates a peer's clock as NTP does: of the latest exchanges it trusts the one
// with the least doubt, since queueing only ever adds delay.
type clockFilter struct {
	exchanges []exchange
	origin    time.Duration // the peer's wall clock less its steady one, as last heard
}

// add takes a pong. The times of the ping's leaving and the pong's coming are on this node's steady clock.
func (f *clockFilter) add(sent time.Duration, peer reading, received time.Duration) {
	e := exchange{at: received, roundTrip: received - sent}
	e.ahead = peer.steady - sent - e.roundTrip/2
	// Where two can't both be right, a steady clock has stood still, as in a suspended machine.
	f.exchanges = slices.DeleteFunc(f.exchanges, func(old exchange) bool {
		return (old.ahead - e.ahead).Abs() > old.doubt(received)+e.doubt(received)
	})
	if len(f.exchanges) == clockWindow {
		f.exchanges = slices.Delete(f.exchanges, 0, 1)
	}
	f.exchanges, f.origin = append(f.exchanges, e), peer.wall-peer.steady
}

// estimate returns how far the peer's wall clock is ahead of now's. It needs one exchange.
func (f *clockFilter) estimate(now reading) (offset, roundTrip time.Duration) {
	best := slices.MinFunc(f.exchanges, func(a, b exchange) int {
		return cmp.Compare(a.doubt(now.steady), b.doubt(now.steady))
	})
	return now.steady + best.ahead + f.origin - now.wall, best.roundTrip
}
