package rsp

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// rateTo writes a quarter of a second's worth, and returns the share of the link at which reader got it.
func rateTo(w *world, writer, reader *node) float64 {
	size := w.rate / 4
	goal := writer.written + int64(size)
	writer.write(slices.Repeat([]int{int(size) / 25}, 25)...)
	return size / w.rate / w.until(time.Minute, func() string {
		if r := reader.latest[writer]; r.at < goal {
			return fmt.Sprintf("%v is at %d of %d", reader, r.at, goal)
		}
		return ""
	}).Seconds()
}

func TestOddReaderIsLeftOutUntilItPassesATest(t *testing.T) {
	narrow := func(*world) func([]byte) bool { return func(d []byte) bool { return len(d) > 1472 } }
	lossy := func(w *world) func([]byte) bool { return func([]byte) bool { return w.chance(0.7) } }
	for _, c := range []struct {
		name, cause string
		datagram    int
		patience    time.Duration
		misses      func(*world) func([]byte) bool
	}{
		{"MTU", "MTU", 8972, 400 * ms, narrow},
		{"MTU, patient", "MTU", 8972, 5 * time.Second, narrow},
		{"loss", "loses", 1472, 400 * ms, lossy},
		{"loss, patient", "loses", 8972, 5 * time.Second, lossy},
	} {
		t.Run(c.name, func(t *testing.T) {
			for seed := range uint64(3) {
				w := newWorld(t, seed, weather{rate: 125e6}, Config{Datagram: c.datagram, Patience: c.patience})
				nodes := w.gather(4)
				writer, sound, odd := nodes[0], nodes[1], nodes[3]
				before := rateTo(w, writer, sound)
				// It may miss any member's heartbeats, so all streams may fail.
				odd.suspect, writer.suspect, sound.suspect, nodes[2].suspect = true, true, true, true
				odd.misses = c.misses(w)
				if first := rateTo(w, writer, sound); first < 0.25 {
					w.fail("finding it out took %.2f s", 0.25/first)
				}
				for range 3 {
					w.run(5 * time.Second)
					if after := rateTo(w, writer, sound); after < 0.95*before {
						w.fail("the others get %.2f of the link, and had %.2f", after, before)
					}
				}
				if len(writer.barred) != 1 || !strings.HasPrefix(writer.barred[0], "node 3") || !strings.Contains(writer.barred[0], c.cause) ||
					!slices.Equal(writer.evicted, []string{"node 3"}) || !writer.m.Barred(odd.m.cfg.Tag) {
					w.fail("the writer evicted %q and barred %q", writer.evicted, writer.barred)
				}
				odd.misses = nil
				w.run(1500 * ms)
				writer.write(1e6)
				w.deliver(100 * ms)
			}
		})
	}
}

func TestOnlyReaderWithASmallMTUIsNamed(t *testing.T) {
	w := newWorld(t, 1, weather{rate: 125e6}, Config{Datagram: 8972, Patience: 400 * ms})
	nodes := w.gather(2)
	nodes[1].suspect, nodes[1].misses = true, func(d []byte) bool { return len(d) > 1472 }
	for range 20 {
		nodes[0].write(100_000)
		w.run(200 * ms)
	}
	if writer := nodes[0]; len(writer.evicted) != 1 || len(writer.barred) != 1 || !strings.Contains(writer.barred[0], "MTU") {
		w.fail("the writer evicted %q and barred %q", writer.evicted, writer.barred)
	}
}

// Its loss is as heavy at first, but goes with the rate.
func TestReaderOnASlowerLinkStays(t *testing.T) {
	for _, rate := range []float64{1.25e6, 12.5e6, 50e6} {
		for _, queue := range []time.Duration{2 * ms, 20 * ms} {
			w := newWorld(t, 1, weather{rate: 125e6}, Config{})
			nodes := w.gather(4)
			var free time.Duration
			nodes[3].misses = func(d []byte) bool {
				if free-w.now > queue {
					return true
				}
				free = max(free, w.now) + time.Duration(float64(len(d))/rate*1e9)
				return false
			}
			nodes[0].write(int(rate))
			if took := w.deliver(time.Minute); took > 2500*ms {
				w.fail("a second's worth at %v with a queue of %v took %v", rate, queue, took)
			}
		}
	}
}

func TestReaderThatKeepsFailingWaitsLongerEachTime(t *testing.T) {
	w := newWorld(t, 1, weather{rate: 125e6}, Config{Patience: 400 * ms})
	nodes := w.gather(3)
	nodes[2].suspect, nodes[2].misses = true, func(d []byte) bool { return d[2] == kindData }
	for range 600 {
		nodes[0].write(10_000)
		w.run(100 * ms)
	}
	if n := len(nodes[0].evicted); n < 3 || n > 7 {
		w.fail("in a minute it was evicted %d times", n)
	}
}
