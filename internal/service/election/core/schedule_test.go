package core_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/internal/service/election/core"
	"github.com/collage/collage/internal/testutil/race"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first schedule's seed")
	schedules = flag.Uint64("schedules", 150, "how many random schedules to run")
)

const (
	patience = time.Second
	instant  = 2 * time.Millisecond // the world's step, and a message's least delay
)

// A world is some hosts with a voter each, and the links between them.
type world struct {
	t     *testing.T
	seed  uint64
	rand  *rand.Rand
	now   time.Time
	trace []string
	seen  map[string]int

	names []string
	hosts []*host
	links []*link
	epoch uint64 // of the last term
}

type host struct {
	*core.Voter // nil while its process is down
	name        string
	candidate   bool
	frozen      bool
	nextTick    time.Time
	epoch       uint64
}

// A link is one direction of a connection, and the sender's core.Peer.
type link struct {
	from, to *host
	back     *link
	queue    [][]byte
	cut      bool // it carries nothing for now
	closed   bool // its end follows what is queued
	over     bool // the sender has seen the end
	quiet    time.Duration
}

func (l *link) Name() string { return l.to.name }

func (l *link) Send(message []byte) {
	if !l.closed {
		l.queue = append(l.queue, slices.Clone(message))
	}
}

func newWorld(t *testing.T, seed uint64, voters int) *world {
	w := &world{t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), seen: map[string]int{}}
	for i := range voters {
		w.names = append(w.names, string(rune('a'+i)))
		w.hosts = append(w.hosts, &host{name: w.names[i]})
	}
	return w
}

func (w *world) note(format string, args ...any) {
	w.trace = append(w.trace, w.now.Format("04:05.000 ")+fmt.Sprintf(format, args...))
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	for _, h := range w.hosts {
		if h.Voter != nil {
			w.note("%s, candidate %v: %s", h.name, h.candidate, h.Why())
		}
	}
	w.t.Fatalf("seed %d: %s, after:\n%s", w.seed, fmt.Sprintf(format, args...), strings.Join(w.trace[max(len(w.trace)-40, 0):], "\n"))
}

func (w *world) start(h *host) {
	w.note("%s starts", h.name)
	h.Voter, h.nextTick = core.New(core.Config{Name: h.name, Voters: w.names, Patience: patience, Random: w.rand.Uint64}, w.now), w.now
	h.Want(h.candidate, w.now)
}

// kill closes the host's connections, as a kernel does.
func (w *world) kill(h *host) {
	w.note("%s is killed", h.name)
	h.Voter, h.frozen, h.epoch = nil, false, 0
	for _, l := range w.links {
		if l.from == h {
			l.closed, l.over = true, true
		}
	}
}

func (w *world) connect(a, b *host) {
	running := func(h *host) bool { return h.Voter != nil && !h.frozen }
	if !running(a) || !running(b) || slices.ContainsFunc(w.links, func(l *link) bool {
		return (l.from == a && l.to == b || l.from == b && l.to == a) && (!l.over || l.cut)
	}) {
		return
	}
	there, back := &link{from: a, to: b}, &link{from: b, to: a}
	there.back, back.back = back, there
	w.links = append(w.links, there, back)
	a.Linked(there, w.now)
	b.Linked(back, w.now)
}

// deliver passes on some of what was sent before this step, and ends a link that is closed or silent.
func (w *world) deliver(l *link, most int, jitter bool) {
	if l.back.over || l.to.frozen {
		return
	}
	if l.quiet += instant; !l.cut && !l.closed && !l.from.frozen { // its heartbeats come
		l.quiet = 0
	}
	for ; most > 0 && !l.cut && (!jitter || w.rand.IntN(4) > 0); most-- {
		if err := l.to.Receive(l.back, l.queue[0], w.now); err != nil {
			w.fail("%v", err)
		}
		l.queue = l.queue[1:]
		w.observe(l.to)
	}
	if l.closed && !l.cut && len(l.queue) == 0 || l.quiet > patience {
		l.back.closed, l.back.over = true, true
		l.to.Lost(l.back, w.now)
		w.observe(l.to)
	}
}

func (w *world) step(jitter bool) {
	w.now = w.now.Add(instant)
	for _, h := range w.hosts {
		if h.Voter != nil && !h.frozen && !w.now.Before(h.nextTick) {
			h.Tick(w.now)
			h.nextTick = w.now.Add(h.Interval())
			w.observe(h)
		}
	}
	links, queued := slices.Clone(w.links), make([]int, len(w.links))
	for i, l := range links {
		queued[i] = len(l.queue)
	}
	for _, i := range w.rand.Perm(len(links)) {
		w.deliver(links[i], queued[i], jitter)
	}
	w.links = slices.DeleteFunc(w.links, func(l *link) bool { return l.over && l.back.over && !l.cut && !l.back.cut })
	for i, a := range w.hosts {
		for _, b := range w.hosts[:i] {
			if w.rand.IntN(10) == 0 {
				w.connect(a, b)
			}
		}
	}
}

// observe holds each new term to the rules.
func (w *world) observe(h *host) {
	epoch := h.Epoch()
	if epoch == h.epoch {
		return
	}
	if h.epoch = epoch; epoch == 0 {
		w.note("%s no longer leads", h.name)
		return
	}
	w.note("%s leads with %d", h.name, epoch)
	if !h.candidate || epoch <= w.epoch {
		w.fail("%s, candidate %v, has the epoch %d after %d", h.name, h.candidate, epoch, w.epoch)
	}
	if w.seen["term"]++; epoch > w.epoch+10 {
		w.seen["new group"]++
	}
	w.epoch = epoch
	for _, other := range w.hosts {
		// One that is frozen, or has yet to see a link close, can't know. The epoch is for that.
		unaware := other.frozen || slices.ContainsFunc(w.links, func(l *link) bool { return l.to == other && l.closed && !l.back.over && l.quiet < patience*9/10 })
		if other != h && other.epoch != 0 && !unaware {
			w.fail("%s and %s both lead", h.name, other.name)
		}
	}
}

func (w *world) leader() *host {
	for _, h := range w.hosts {
		if h.epoch != 0 && h.epoch == w.epoch && !h.frozen {
			return h
		}
	}
	return nil
}

// within returns how long it takes until a voter other than old leads.
func (w *world) within(limit time.Duration, old *host) time.Duration {
	w.t.Helper()
	began := w.now
	for w.leader() == nil || w.leader() == old {
		if w.step(false); w.now.Sub(began) > limit {
			w.fail("nobody leads after %v", limit)
		}
	}
	return w.now.Sub(began)
}

func (w *world) run(d time.Duration, jitter bool) {
	for range d / instant {
		w.step(jitter)
	}
}

func (w *world) strike() {
	h := w.hosts[w.rand.IntN(len(w.hosts))]
	if leader := w.leader(); leader != nil && w.rand.IntN(2) == 0 {
		h = leader
	}
	switch n := w.rand.IntN(20); {
	case h.Voter == nil:
		w.start(h)
	case h.frozen:
		w.note("%s thaws", h.name)
		h.frozen = false
	case n < 5:
		w.kill(h)
	case n < 8:
		w.note("%s freezes", h.name)
		h.frozen = true
	case n < 9:
		for _, h := range w.hosts {
			w.kill(h)
			w.start(h)
		}
	case n < 12:
		w.note("%s resigns", h.name)
		h.Want(false, w.now)
		h.Resign(w.now)
		w.observe(h)
		w.run(10*instant, true)
		h.Want(h.candidate, w.now)
	case len(w.links) > 0:
		l := w.links[w.rand.IntN(len(w.links))]
		if l.cut = !l.cut; n < 16 {
			l.back.cut = l.cut
		}
		w.note("from %s to %s is cut: %v, and back: %v", l.from.name, l.to.name, l.cut, l.back.cut)
	}
}

func (w *world) heal(down int) {
	w.note("all heals")
	for _, l := range w.links {
		l.cut = false
	}
	for i, h := range w.hosts {
		if h.frozen = false; i < len(w.hosts)-down && h.Voter == nil {
			w.start(h)
		}
	}
}

func TestRandomSchedules(t *testing.T) {
	seen := map[string]int{}
	count := race.Seeds(*schedules)
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		w := newWorld(t, seed, []int{3, 3, 3, 5, 2, 1, 4}[seed%7])
		w.seen = seen
		for i, h := range w.hosts {
			h.candidate = i == int(seed)%(len(w.hosts)/2+1) || w.rand.IntN(2) == 0
			w.start(h)
		}
		for range 3 {
			for range 8 {
				w.run(time.Duration(w.rand.Int64N(int64([]time.Duration{20 * instant, patience / 4, patience * 3 / 2}[w.rand.IntN(3)]))), true)
				w.strike()
			}
			// A majority is enough, whatever has become of the rest.
			w.heal((len(w.hosts) - 1) / 2)
			w.run(patience/2, false)
			w.within(2*patience, nil)
			w.run(patience/2, false)
			epoch := w.epoch
			if w.run(patience, false); w.leader() == nil || w.epoch != epoch {
				w.fail("the term of epoch %d has ended without a fault", epoch)
			}
		}
	}
	if t.Log(seen); count >= 50 && min(seen["new group"], seen["term"]-seen["new group"]) < int(count) {
		t.Errorf("too little has happened: %v", seen)
	}
}

// settled returns three voters, of which two can lead and one does.
func settled(t *testing.T, seed uint64) (*world, *host) {
	w := newWorld(t, seed, 3)
	for i, h := range w.hosts {
		h.candidate = i != int(seed%3)
		w.start(h)
		w.run(time.Duration(w.rand.Int64N(int64(patience/4))), false)
	}
	w.within(patience, nil)
	w.run(patience/2+time.Duration(w.rand.Int64N(int64(patience/10))), false)
	return w, w.leader()
}

// These count steps of the simulated network, and so the round trips of the protocol.
func TestHowSoonTheNextLeads(t *testing.T) {
	for seed := range race.Seeds(30) {
		w, leader := settled(t, seed)
		w.kill(leader)
		w.within(12*instant, leader)

		w, leader = settled(t, seed)
		leader.Want(false, w.now)
		leader.Resign(w.now)
		w.observe(leader)
		w.within(8*instant, leader)

		w, leader = settled(t, seed)
		leader.frozen = true
		if took := w.within(patience, leader); took < patience*3/4 {
			w.fail("a freeze of %v has ended a term", took)
		}
	}
}

func TestATermOutlastsTheRestartsOfTheOthers(t *testing.T) {
	for seed := range race.Seeds(30) {
		w, leader := settled(t, seed)
		epoch := w.epoch
		for range 3 {
			for _, h := range w.hosts {
				if h != leader {
					w.kill(h)
					w.start(h)
					w.run(patience/2, false)
				}
			}
		}
		if leader.epoch != epoch {
			w.fail("the term has ended")
		}
		w.kill(leader)
		if w.within(12*instant, leader); w.epoch != epoch+1 {
			w.fail("the epoch is %d after %d, so the restarted voters were no members", w.epoch, epoch)
		}
	}
}

func TestEpochsRiseAboveOneThatIsHeardOfWhateverTheClockSays(t *testing.T) {
	w, leader := settled(t, 1)
	heard := w.epoch + 1e9
	w.hosts[1].Raise(heard, w.now) // it only votes
	if w.run(20*instant, false); w.leader() == nil || w.epoch != heard+1 {
		w.fail("%s had the term, and now the epoch is %d and not %d", leader.name, w.epoch, heard+1)
	}
}

// The voters are still finding each other, so each may know other members of the group.
func TestAVoterDiesWhileTheOthersJoin(t *testing.T) {
	for seed := range race.Seeds(10 * *schedules) {
		w := newWorld(t, seed, 3)
		order := w.rand.Perm(3)
		first, next := w.hosts[order[0]], w.hosts[order[1]]
		first.candidate, next.candidate = true, true
		stumble := func(steps int) {
			for range w.rand.IntN(steps) {
				if h := w.hosts[w.rand.IntN(3)]; h.Voter == nil && h.candidate == (h != w.hosts[order[2]]) {
					w.start(h)
					if h == next {
						h.Want(false, w.now)
					}
				}
				for _, l := range w.links { // links that are slow for a moment
					if w.rand.IntN(6) == 0 {
						l.cut = !l.cut
					}
				}
				w.step(true)
			}
		}
		stumble(120)
		w.kill(first)
		first.candidate = false
		for _, l := range w.links {
			if l.from == first && l.cut {
				l.queue = nil
			}
		}
		stumble(20)
		for _, l := range w.links {
			l.cut = false
		}
		for _, i := range order[1:] {
			if w.hosts[i].Voter == nil {
				w.start(w.hosts[i])
			}
		}
		next.Want(true, w.now)
		w.within(patience, first)
	}
}

// Two voters that meet only after the leader's death each take themselves for the favourite.
func TestASplitVoteIsRepeatedAtOnce(t *testing.T) {
	for seed := range race.Seeds(30) {
		w, leader := settled(t, seed)
		rest := slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return h == leader })
		for _, l := range w.links {
			l.cut = l.from != leader && l.to != leader
		}
		w.run(2*patience, false)
		w.kill(leader)
		w.run(3*instant, false)
		w.links = nil
		w.connect(rest[0], rest[1])
		w.within(24*instant, leader)
	}
}

// The world fails if two lead at once.
func TestALeaderThatIsCutOffEndsItsTermBeforeTheNextBegins(t *testing.T) {
	for seed := range race.Seeds(30) {
		w, leader := settled(t, seed)
		for _, l := range w.links {
			l.cut = l.from == leader || l.to == leader
		}
		w.within(2*patience, leader)
	}
}
