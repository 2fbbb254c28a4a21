package rsp

import (
	"bytes"
	"container/heap"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

const (
	us = time.Microsecond
	ms = time.Millisecond
)

// weather is what the simulated network does to datagrams. The shares apply to each
// receiver on its own, except for shared.
type weather struct {
	loss, duplicate, reorder float64
	shared                   float64 // lost for all receivers alike
	bursts                   float64 // starts an outage of up to 3 ms
	delay                    time.Duration
	rate                     float64       // of each sender's link, in bytes a second; 0 is 10 Gbit
	queue                    time.Duration // before that link; 0 is 20 ms
}

// A world runs members under fake time. All that happens follows from its seed.
type world struct {
	weather
	t    testing.TB
	seed uint64
	rand *rand.Rand
	base Config

	now    time.Duration
	agenda agenda
	serial int
	nodes  []*node

	sent     [kindGoodbye + 1]int // datagrams of each kind
	overflow int                  // those that a full queue dropped
	// tap sees each datagram as it is sent, and loses it by returning false.
	tap     func(from *node, h header, datagram []byte) bool
	scratch []byte
}

func newWorld(t testing.TB, seed uint64, w weather, base Config) *world {
	if w.rate == 0 {
		w.rate = 1250e6
	}
	if w.queue == 0 {
		w.queue = 20 * ms
	}
	w.delay += 50 * us
	return &world{weather: w, t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), base: base, scratch: make([]byte, 1<<16)}
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("seed %d, at %v: %s\n%+v", w.seed, w.now, fmt.Sprintf(format, args...), w.weather)
}

func (w *world) chance(share float64) bool { return share > 0 && w.rand.Float64() < share }

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(int64(d) + 1))
}

func (w *world) after(d time.Duration, do func()) {
	w.serial++
	heap.Push(&w.agenda, appointment{w.now + d, w.serial, do})
}

// run lets d pass.
func (w *world) run(d time.Duration) {
	end := w.now + d
	for len(w.agenda) > 0 && w.agenda[0].at <= end {
		next := heap.Pop(&w.agenda).(appointment)
		w.now = next.at
		next.do()
	}
	w.now = end
}

// until runs until missing returns "", and tells how long that took.
func (w *world) until(limit time.Duration, missing func() string) time.Duration {
	w.t.Helper()
	start := w.now
	for what := missing(); what != ""; what = missing() {
		if w.now-start > limit {
			w.fail("after %v, %s", limit, what)
		}
		w.run(max(100*us, (w.now-start)/50))
	}
	return w.now - start
}

func (w *world) send(from *node, datagram []byte) {
	h, ok := parseHeader(datagram)
	if !ok || len(datagram) > from.m.cfg.Datagram {
		w.fail("%v sent a malformed datagram of %d bytes", from, len(datagram))
	}
	// The number is the nonce, and each sender has its own key.
	if from.numbered && int64(h.number-from.number) <= 0 {
		w.fail("%v used number %d after %d", from, h.number, from.number)
	}
	from.number, from.numbered = h.number, true
	w.sent[h.kind]++
	datagram = bytes.Clone(datagram)
	if w.tap != nil && !w.tap(from, h, datagram) {
		return
	}
	if from.linkFree-w.now > w.queue {
		w.overflow++
		return
	}
	from.linkFree = max(from.linkFree, w.now) + time.Duration(float64(len(datagram)+28)/w.rate*1e9)
	if !w.chance(w.shared) {
		w.after(from.linkFree-w.now+w.delay, func() { w.broadcast(datagram) })
	}
}

func (w *world) broadcast(datagram []byte) {
	for _, to := range w.nodes {
		if w.chance(w.bursts) {
			to.deafUntil = w.now + w.upTo(3*ms)
		}
		if w.now < to.deafUntil || w.chance(w.loss) || to.misses != nil && to.misses(datagram) {
			continue
		}
		if w.chance(w.duplicate) {
			w.after(w.upTo(5*ms), func() { to.receive(datagram) })
		}
		if w.chance(w.reorder) {
			w.after(w.upTo(2*ms), func() { to.receive(datagram) })
		} else {
			to.receive(datagram)
		}
	}
}

type appointment struct {
	at     time.Duration
	serial int
	do     func()
}

type agenda []appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(appointment)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].serial < a[j].serial
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
