package link

import (
	"math/rand/v2"
	"testing"
	"time"
)

const ms = time.Millisecond

// A clockPair is two nodes under simulated time, which is the first one's steady clock.
type clockPair struct {
	filter         clockFilter
	now            time.Duration
	ahead          time.Duration // the peer's steady clock at time zero
	ppm            int64         // how much faster it runs
	wall, peerWall time.Duration // each one's wall clock less its steady one
}

func (c *clockPair) peer() reading {
	steady := c.ahead + c.now + time.Duration(int64(c.now)*c.ppm/1e6)
	return reading{steady, steady + c.peerWall}
}

func (c *clockPair) exchange(there, back time.Duration) {
	sent := c.now
	c.now += there
	peer := c.peer()
	c.now += back
	c.filter.add(sent, peer, c.now)
}

// miss returns how wrong the estimate is.
func (c *clockPair) miss() (miss, roundTrip time.Duration) {
	offset, roundTrip := c.filter.estimate(reading{c.now, c.now + c.wall})
	return offset - (c.peer().wall - c.now - c.wall), roundTrip
}

func (c *clockPair) want(t *testing.T, miss, roundTrip time.Duration) {
	t.Helper()
	if m, r := c.miss(); m != miss || r != roundTrip {
		t.Fatalf("off by %v with a round trip of %v, want %v and %v", m, r, miss, roundTrip)
	}
}

func skewedPair() *clockPair {
	return &clockPair{ahead: 3 * time.Hour, wall: 480_000 * time.Hour, peerWall: 479_990 * time.Hour}
}

func TestQueueingDoesNotSkewTheClock(t *testing.T) {
	c := skewedPair()
	c.exchange(81*ms, ms)
	c.want(t, 40*ms, 82*ms) // all that one exchange can tell
	c.exchange(ms, ms)
	for range clockWindow - 1 {
		c.exchange(ms, 31*ms)
		c.want(t, 0, 2*ms)
	}
	c.exchange(ms, 31*ms) // a delay that lasts is the link's own
	c.want(t, -15*ms, 32*ms)
}

func TestWallClockSteps(t *testing.T) {
	c := skewedPair()
	c.exchange(ms, ms)
	c.wall -= time.Hour
	c.want(t, 0, 2*ms)
	c.peerWall += time.Minute
	c.exchange(50*ms, ms) // even a slow exchange shows it exactly
	c.want(t, 0, 2*ms)
}

func TestSteadyClockThatStoodStill(t *testing.T) {
	c := skewedPair()
	c.exchange(ms, ms)
	c.ahead, c.peerWall = c.ahead-time.Second, c.peerWall+time.Second
	c.exchange(2*ms, 2*ms)
	c.want(t, 0, 4*ms)
}

func TestOldExchangeYieldsToDrift(t *testing.T) {
	c := skewedPair()
	c.exchange(ms, ms)
	c.now += time.Minute
	c.exchange(2*ms, 2*ms)
	c.want(t, 0, 4*ms)
}

func TestClockUnderDriftAndOneSidedQueues(t *testing.T) {
	const delay, gap = 100 * time.Microsecond, 2 * time.Second
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := skewedPair()
		c.ppm = random.Int64N(161) - 80
		for i := range 100 {
			var queued time.Duration
			if i%5 != 0 {
				queued = time.Duration(random.Int64N(int64(200 * ms)))
			}
			c.exchange(delay+queued, delay)
			// The last exchange that met no queue is at most four back.
			if miss, _ := c.miss(); miss.Abs() > delay+5*gap/driftRatio {
				t.Fatalf("seed %d, exchange %d: off by %v", seed, i, miss)
			}
			c.now += gap
		}
	}
}
