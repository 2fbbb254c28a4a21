package rsp

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/collage/collage/internal/testutil/race"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of TestRandomSchedules")
	seeds     = flag.Uint64("seeds", race.Seeds(300), "how many seeds TestRandomSchedules tries")
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func TestRandomSchedules(t *testing.T) {
	for i := range *seeds {
		seed := *firstSeed + i
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { randomSchedule(t, seed) })
	}
}

// randomSchedule lets members come, write, stall and go in bad weather. Nodes check each
// byte and each eviction as it happens; what is checked here is that all comes to rest.
func randomSchedule(t *testing.T, seed uint64) {
	const patience, span = 500 * ms, 400 * ms
	r := rand.New(rand.NewPCG(seed, math.MaxUint64))
	w := newWorld(t, seed, weather{
		loss: pick(r, 0, 0.01, 0.05, 0.2), shared: pick(r, 0, 0, 0.02), bursts: pick(r, 0, 0, 0.003),
		duplicate: pick(r, 0, 0.05), reorder: pick(r, 0, 0.02, 0.3),
		delay: pick(r, 0, 0, 300*us, 3*ms), rate: pick(r, 0, 125e6, 12e6), queue: pick(r, 2*ms, 20*ms),
	}, Config{Key: pick(r, nil, testKey), Patience: patience})
	harsh := w.loss > 0.1 || w.bursts > 0

	start := func() {
		n := w.add(func(c *Config) {
			c.Datagram, c.Window = pick(r, 548, 1472, 8972), pick(r, 20_000, 64<<10, 1<<20)
			c.Bandwidth = pick[int64](r, 0, 0, 5e6)
			c.FirstOffset, c.FirstNumber = -r.Uint64N(100_000), -r.Uint64N(300)
		})
		for range pick(r, 0, 3, 12) {
			size := 1 + r.IntN(pick(r, 10, 3000, 100_000))
			w.after(w.upTo(span), func() {
				if !n.leaving {
					n.write(size)
				}
			})
		}
		at := w.upTo(span)
		switch r.IntN(12) {
		case 0:
			w.after(at, n.crash)
		case 1, 2:
			// All goodbyes may be lost, and then it looks like a crash.
			w.after(at, func() { n.suspect = harsh || w.rate < 100e6; n.leave() })
		case 3:
			w.after(at, func() { n.freeze(w.upTo(patience / 4)) })
		case 4:
			w.after(at, func() { n.suspect = true; n.freeze(w.upTo(3 * patience)) })
		case 5:
			n.throttle(pick(r, 500, 5000))
		case 6:
			w.after(at, func() { n.suspect, n.stuck = true, true })
			w.after(at+w.upTo(3*patience), n.unstick)
		}
	}
	for range 2 + r.IntN(6) {
		w.after(pick(r, 0, w.upTo(span)), start)
	}
	w.run(2*span + 3*patience)
	w.deliver(20 * time.Second)

	// Whatever happened, the survivors are one group again.
	var alive []*node
	for _, n := range w.nodes {
		if !n.dead {
			alive = append(alive, n)
		}
	}
	w.run(3 * patience)
	for _, n := range alive {
		n.write(5000)
	}
	w.deliver(5 * time.Second)
	w.run(patience)
	for _, n := range alive {
		if s := n.m.Stats(w.now); s.Members != len(alive)-1 || s.Window != 0 || len(n.m.peers) != s.Members {
			w.fail("%v keeps %d peers among %d survivors: %+v", n, len(n.m.peers), len(alive), s)
		}
		for _, s := range n.streams {
			switch owed, promised := n.owed[s.from]; {
			case s.from.dead && !s.Ended():
				w.fail("%v still waits for %v", n, s.from)
			case !s.from.dead && n.latest[s.from] == s && s.at != s.from.written:
				w.fail("%v misses the end of %v", n, s.from)
			case promised && !harsh && !n.suspect && !s.from.suspect && !s.from.paused && !n.paused && s.start > owed:
				w.fail("%v reads %v from %d, but both had joined by %d", n, s.from, s.start, owed)
			}
		}
	}
}
