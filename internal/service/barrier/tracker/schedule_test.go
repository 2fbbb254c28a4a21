package tracker_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/service/barrier/tracker"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first schedule's seed")
	schedules = flag.Uint64("schedules", 4000, "how many random schedules to run")
)

// A player is a participant at the far end of two queues, which keep their order but take any time.
type player struct {
	tracker.Participant
	record

	up   []*tracker.Entry // nil is a withdrawal
	down []answer

	entry    tracker.Entry
	inside   bool
	lost     bool
	arrived  tracker.Round
	returned []tracker.Round
}

type world struct {
	*tracker.Tracker
	referee
	rand    *rand.Rand
	now     time.Time
	answers []answer
	trace   []event
	seen    map[string]int
}

type event struct {
	who, what string
	number    uint64
}

func (w *world) Release(p *tracker.Participant, r *tracker.Round) {
	w.send(answer{to: p.Owner.(*player), round: *r})
	w.trace = append(w.trace, event{p.Name, "  gets round", r.Number})
	w.seen["value"] += len(r.Values)
	w.seen["drop"] += len(r.Dropped)
}

func (w *world) Refuse(p *tracker.Participant, r tracker.Refusal) {
	w.send(answer{to: p.Owner.(*player), refusal: r})
	w.trace = append(w.trace, event{p.Name, "  is refused, break", r.Break})
}

func (w *world) send(a answer) {
	w.answers, a.to.down = append(w.answers, a), append(a.to.down, a)
}

// step runs f, which tells the tracker and the referee of one event.
func (w *world) step(e event, f func()) {
	w.trace, w.answers = append(w.trace, e), w.answers[:0]
	f()
	w.judge(w.answers, w.now, w.Deadline())

	const patience = 5 * time.Second
	want := !w.reported && w.stuck(patience, w.now)
	w.require(w.Stuck(patience, w.now) == want, "the round should be reported as stuck: %v", want)
	if want {
		w.reported = true
		w.seen["stuck"]++
	}
}

func (w *world) join() {
	n := len(w.players)
	p := &player{entry: tracker.Entry{Version: w.Head()}}
	p.Participant = tracker.Participant{Node: uuid.UUID{byte(n)}, Name: fmt.Sprint("p", n), Owner: p}
	w.players = append(w.players, p)
}

func (w *world) callEnter(p *player) {
	p.entry.Ticket++
	if p.entry.Value = ""; w.rand.IntN(2) == 0 {
		p.entry.Value = fmt.Sprint(p.entry.Ticket)
	}
	if p.inside = true; !p.collect() {
		e := p.entry
		p.up = append(p.up, &e)
	}
}

// collect returns from Enter if a new round has arrived.
func (p *player) collect() bool {
	if !p.inside || p.arrived.Number <= p.entry.SeenRound {
		return false
	}
	p.inside, p.entry.SeenRound, p.returned = false, p.arrived.Number, append(p.returned, p.arrived)
	return true
}

func (w *world) deliverUp(p *player) {
	e := p.up[0]
	if p.up = p.up[1:]; e == nil {
		if n := len(p.counted); n > len(p.returned) && p.waitsAt == 0 {
			w.seen["crossed withdrawal"]++
		}
		if p.waitsAt != 0 {
			p.withdrew = w.now
		}
		w.step(event{p.Name, "withdraws", 0}, func() { w.Withdraw(&p.Participant, w.now); w.unqueue(p) })
		return
	}
	w.step(event{p.Name, "enters version", e.Version}, func() { w.Enter(&p.Participant, *e, w.now); w.entered(p, *e, w.now, &w.answers) })
}

func (w *world) deliverDown(p *player) {
	a := p.down[0]
	switch p.down = p.down[1:]; {
	case a.round.Number > p.arrived.Number:
		p.arrived = a.round
		p.collect()
	case a.round.Number != 0:
		w.seen["repeated round"]++
	case !p.inside || a.refusal.Ticket != p.entry.Ticket:
		w.seen["missed refusal"]++
	case a.refusal.Break != 0:
		w.require(a.refusal.Break > p.entry.SeenBreak, "rule 6: %s fails twice for one loss", p.Name)
		p.inside, p.entry.SeenBreak = false, a.refusal.Break
		w.seen["broken"]++
	default:
		p.inside, p.entry.Version = false, max(p.entry.Version, w.Head())
		w.seen["stale"]++
	}
}

func (w *world) move() {
	p := w.players[w.rand.IntN(len(w.players))]
	switch n := w.rand.IntN(200); {
	case n < 4:
		height := 1 + w.rand.IntN(4)
		w.step(event{"master", "commits height", uint64(height)}, func() { w.Commit(height, w.now); w.heights = append(w.heights, height) })
	case n < 12:
		w.now = w.now.Add(time.Duration(w.rand.IntN(8)) * time.Second)
		if n < 9 { // else the alarm is late
			w.step(event{"clock", "is at", uint64(w.now.Unix())}, func() { w.Tick(w.now) })
		}
	case p.lost:
		if n < 20 && len(w.players) < 9 {
			w.join()
		}
	case n < 14:
		p.lost = true
		w.step(event{p.Name, "is lost", 0}, func() { w.Leave(&p.Participant, "was lost", w.now); w.left(p, &w.answers) })
	case n < 24:
		p.entry.Version = min(p.entry.Version+1, w.newest())
	case n < 38 && p.inside:
		p.inside, p.up = false, append(p.up, nil)
	case n < 85 && !p.inside:
		w.callEnter(p)
	case n < 150 && len(p.up) > 0:
		w.deliverUp(p)
	case n >= 150 && len(p.down) > 0:
		w.deliverDown(p)
	}
}

// finish delivers all that is under way, and then both ends must agree.
func (w *world) finish() {
	alive := slices.DeleteFunc(slices.Clone(w.players), func(p *player) bool { return p.lost })
	for _, p := range alive {
		for len(p.up) > 0 {
			w.deliverUp(p)
		}
	}
	for _, p := range alive {
		for len(p.down) > 0 {
			w.deliverDown(p)
		}
		w.require(p.inside == (p.waitsAt != 0), "%s is inside Enter: %v, but waits at version %d", p.Name, p.inside, p.waitsAt)
		p.inside = true
		p.collect()
		w.require(reflect.DeepEqual(p.returned, p.counted), "rule 5: %s was counted in %v, and returned %v", p.Name, p.counted, p.returned)
		w.seen["round"] += len(p.returned)
	}
	records := w.Records()
	for i := range records {
		records[i].Dropped = sorted(records[i].Dropped)
	}
	want := w.history[max(len(w.history)-tracker.History, 0):]
	w.require(slices.EqualFunc(records, want, func(a, b tracker.Record) bool { return reflect.DeepEqual(a, b) }),
		"the history is %v, want %v", records, want)
}

func TestRandomSchedules(t *testing.T) {
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		w := &world{rand: rand.New(rand.NewPCG(seed, 0)), now: epoch, seen: seen}
		w.referee = referee{
			grace: time.Duration(seed%2) * 10 * time.Second, heights: []int{0, 1 + w.rand.IntN(4)},
			released: map[uint64]bool{}, passed: map[uint64]bool{}, broken: map[uint64]bool{}, mayBeBroken: map[uint64]bool{},
		}
		w.failf = func(format string, args ...any) {
			var trace strings.Builder
			for _, e := range w.trace {
				fmt.Fprintln(&trace, e.who, e.what, e.number)
			}
			t.Fatalf("%s\nrepeat with -seed %d -schedules 1 (grace %v, heights %v)\n%s",
				fmt.Sprintf(format, args...), seed, w.grace, w.heights[1:], &trace)
		}
		w.Tracker = tracker.New(w.heights[1], tracker.Config{Grace: w.grace}, w)
		for range 2 + w.rand.IntN(4) {
			w.join()
		}
		for range 800 {
			w.move()
		}
		w.finish()
	}
	t.Log(seen)
	for _, what := range []string{"round", "crossed withdrawal", "repeated round", "missed refusal", "broken", "stale", "drop", "value", "stuck"} {
		if *schedules >= 100 && seen[what] < int(*schedules)/10 {
			t.Errorf("the schedules met %q only %d times", what, seen[what])
		}
	}
}
