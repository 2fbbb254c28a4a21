package core_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/service/replication/core"
	"github.com/collage/collage/internal/testutil/race"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first schedule's seed")
	schedules = flag.Uint64("schedules", 4000, "how many random schedules to run")
)

// A world is a master, the links to its replicas, and the drivers of both, which act in any order.
type world struct {
	t       *testing.T
	seed    uint64
	rand    *rand.Rand
	trace   []string
	seen    map[string]int
	buffers []*buffer.Buffer

	master    *core.Master
	keep      int
	backlog   int64
	closed    bool
	committed int64        // the cost of all changes
	base      core.Version // of the driver's copy of the oldest version
	job       *core.Job
	resumes   []*core.Cursor
	links     []*link
}

func (w *world) note(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf(format, args...))
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("seed %d: %s, after:\n%s", w.seed, fmt.Sprintf(format, args...), strings.Join(w.trace[max(len(w.trace)-60, 0):], "\n"))
}

func (w *world) oneIn(n int) bool { return w.rand.IntN(n) == 0 }

func pick[T any](w *world, list ...T) T { return list[w.rand.IntN(len(list))] }

func TestRandomSchedules(t *testing.T) {
	seen := map[string]int{}
	count := race.Seeds(*schedules)
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		w := &world{t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), seen: seen, base: core.First}
		w.run()
	}
	t.Log(seen)
	for _, event := range []string{
		"full link", "catching up", "long catching up", "shared send", "repeat", "held", "overflow",
		"cancelled fetch", "future map", "lost while ending", "closed with changes unsent",
	} {
		if count >= 400 && seen[event] == 0 {
			t.Errorf("no schedule had a %s", event)
		}
	}
}

func (w *world) run() {
	w.keep, w.backlog = pick(w, 0, 0, 3, 100), pick[int64](w, 700, 3000, 1<<30, 1<<30)
	w.master = core.NewMaster(core.MasterConfig{Settings: core.Settings{Keep: w.keep}, Backlog: w.backlog}, w)
	for range 1 + w.rand.IntN(3) {
		w.links = append(w.links, &link{
			world: w, features: pick(w, 0, wire.Features, wire.Features), grouped: w.oneIn(2), slow: w.oneIn(3),
			largest: pick(w, 1000, 1000, 1000, 450), free: linkRoom, subscribers: map[uint64]*core.Subscriber{},
		})
	}
	for padding, n := pick(w, 0, 20), pick(w, 0, 0, 5, 90); n > 0; n-- {
		w.commit(padding)
	}
	faulty := w.oneIn(2)
	for range 300 {
		w.act(faulty)
		for _, l := range w.links {
			for _, r := range l.replicas {
				r.checkStanding()
			}
		}
	}
	w.finish()
}

func (w *world) act(faulty bool) {
	l := pick(w, w.links...)
	switch n := w.rand.IntN(1000); {
	case n < 130:
		w.commit(pick(w, 0, 0, 20, 200, 200, 500))
	case n < 165 && !l.lost && len(l.replicas) < 5:
		l.mapReplica()
	case n < 175 && faulty:
		l.stalled = !l.stalled
	case n < 178 && faulty && !l.lost:
		w.note("a link is lost")
		for _, r := range l.replicas {
			if r.ended && r.calling {
				w.seen["lost while ending"]++
			}
		}
		l.lose()
	case n < 182 && faulty:
		w.close()
	case n < 200:
		w.master.Tick()
	case n < 300:
		w.drive()
	case n < 650 && !l.stalled:
		l.deliver()
	case len(l.replicas) > 0:
		pick(w, l.replicas...).act(faulty)
	}
}

func (w *world) commit(padding int) {
	if w.closed || w.job != nil || !w.master.CanCommit() {
		return
	}
	v := w.master.Newest() + 1
	change := w.encode(content{version: v, unnarrowable: w.oneIn(200)}, padding)
	defer change.Release()
	w.note("commit %d of %d bytes", v, change.Len())
	w.committed += int64(change.Len()) + 128
	for _, expired := range w.master.Commit(change, 0) {
		if w.base++; parse(expired.B).version != w.base {
			w.fail("change %d expires in place of %d", parse(expired.B).version, w.base)
		}
		expired.Release()
	}
	if oldest := v - min(core.Version(w.keep), v-core.First); w.master.Oldest() != oldest || w.keep > 0 && w.base != oldest {
		w.fail("the oldest version is %d, its copy is at %d, and both should be %d", w.master.Oldest(), w.base, oldest)
	}
}

func (w *world) close() {
	if w.closed || w.job != nil {
		return
	}
	w.note("the master closes")
	if w.closed = true; !w.master.Sent() {
		w.seen["closed with changes unsent"]++
	}
	w.master.Close(errClosed)
}

// drive does one thing that the master's driver has to, and reports whether there was any.
func (w *world) drive() bool {
	switch {
	case len(w.resumes) > 0 && (w.oneIn(2) || w.job == nil && !w.master.HasJobs()):
		c := w.resumes[0]
		w.resumes = w.resumes[1:]
		w.master.Resume(c)
	case w.job != nil:
		job, v := *w.job, w.master.Newest()
		var snapshot buffer.Slice
		if w.job = nil; !job.Held {
			if job.Version != v {
				v = w.base + core.Version(len(job.Changes))
			}
			snapshot = buffer.Whole(w.encode(content{version: v, snapshot: true, narrowed: job.Selection != nil}, pick(w, 50, 50, 400, 400)))
		}
		w.note("snapshot of %d", job.Version)
		w.master.Serve(job, snapshot, nil)
		snapshot.Release()
	case w.master.HasJobs():
		if job, ok := w.master.NextJob(400); ok {
			w.job = &job
		}
	default:
		return false
	}
	return true
}

// deliver passes one message on, and reports whether there was any.
func (l *link) deliver() bool {
	var ways []func()
	if len(l.up) > 0 {
		ways = append(ways, l.deliverUp)
	}
	for _, queue := range []*[]packet{&l.down, &l.urgent} {
		if len(*queue) > 0 {
			ways = append(ways, func() { l.deliverNotice(queue) })
		}
	}
	if len(l.bulk) > 0 {
		ways = append(ways, l.deliverBulk)
	}
	if len(ways) == 0 || l.lost {
		return false
	}
	if !l.slow || l.oneIn(4) {
		pick(l.world, ways...)()
	}
	return true
}

func (l *link) mapReplica() {
	w, newest := l.world, l.master.Newest()
	r := &replica{link: l, mode: pick(w, core.Stream, core.Stream, core.Stream, core.Latest, core.Once), numbers: map[uint64]bool{}}
	r.slot = uint64(len(l.replicas) + 1)
	if r.mode == core.Stream && w.oneIn(5) {
		r.maxVersions = pick[uint64](w, 1, 4)
	}
	if w.oneIn(5) {
		r.selection = []string{"a"}
	}
	r.name = fmt.Sprintf("replica %d of mode %d", w.rand.IntN(1000), r.mode)
	r.Replica = core.NewReplica(core.ReplicaConfig{Mode: r.mode, MaxVersions: r.maxVersions, Backlog: w.backlog})
	v := pick(w, core.Head, core.Head, core.Oldest, max(newest, 3)-2, newest, newest+1, newest+8)
	if v.IsNumber() && v > newest {
		w.seen["future map"]++
	} else if v.IsNumber() && w.oneIn(3) {
		r.value = v
		r.Offer(core.Step{Version: v})
	}
	l.replicas = append(l.replicas, r)
	r.begin(v, core.Mapping())
	r.subscribe(v)
}

func (r *replica) subscribe(v core.Version) {
	r.checkSubscribe()
	r.lastNumber++
	r.number, r.feed, r.numbers[r.lastNumber] = r.lastNumber, 0, true
	if r.selection != nil {
		r.feed = r.number
	}
	r.note("%s subscribes to %d as %d", r.name, v, r.number)
	r.began, r.beganBytes = r.master.Newest(), r.committed
	r.start, r.loaded, r.ended, r.excuses, r.received = 0, false, false, 0, map[core.Version]int{}
	r.Subscribe(r.link, core.Request{Number: r.number, Version: v, Slot: r.slot, Feed: r.feed, Selection: r.selection})
}

func (r *replica) begin(target core.Version, goal core.Goal) {
	r.note("%s at %d wants %d", r.name, r.value, target)
	r.calling, r.goal, r.target, r.from, r.newest = true, goal, target, r.value, r.master.Newest()
}

func (r *replica) sync(v core.Version) { r.begin(v, r.Syncing(v)) }

func (r *replica) act(faulty bool) {
	switch {
	case r.closed && !r.calling:
	case r.oneIn(150):
		r.close()
	case !r.calling:
		if r.target == core.Newest && r.oneIn(2) { // as a loop with a deadline does
			r.sync(core.Newest)
			return
		}
		r.sync(pick(r.world, core.Next, core.Next, core.Head, core.Head, core.Newest, r.value+3, core.First))
	case r.step(faulty) || !r.mapped || !r.oneIn(4):
	default:
		if r.calling = false; !r.loaded {
			r.seen["cancelled fetch"]++
		}
		r.note("%s gives up", r.name)
	}
}

func (r *replica) close() {
	r.note("%s closes", r.name)
	r.closed = true
	r.Close()
}

// step is a turn of the replica's driver. It reports false if the call has to wait.
func (r *replica) step(faulty bool) bool {
	if s := r.applying; s != nil {
		var err error
		if r.applying = nil; faulty && r.oneIn(60) {
			r.excuses, err = r.excuses|misfit, errMisfit
		} else {
			r.value, r.loaded = s.Version, true
		}
		r.note("%s applies %d: %v", r.name, s.Version, err)
		r.Applied(&r.goal, *s, err)
		s.Data.Release()
		return true
	}
	switch action, s, err := r.Next(&r.goal); action {
	case core.Wait:
		return false
	case core.Apply:
		r.checkStep(s)
		r.applying = &s
		delete(r.received, s.Version)
	case core.Subscribe:
		r.subscribe(core.Head)
	default:
		r.note("%s returns at %d: %v", r.name, r.value, err)
		if r.calling = false; err == nil {
			r.checkSuccess()
		} else {
			r.checkFailure(err)
		}
		if !r.mapped && (err != nil || r.mode == core.Once) {
			r.close()
		}
		r.mapped = true
	}
	return true
}

// settle runs until nothing can happen but a commit or a new call.
func (w *world) settle() {
	for busy, turns := true, 0; busy; turns++ {
		if turns > 100_000 {
			w.fail("it never comes to rest")
		}
		w.master.Tick()
		busy = w.drive()
		for _, l := range w.links {
			busy = l.deliver() || busy
			for _, r := range l.replicas {
				busy = r.calling && r.step(false) || busy || len(l.up) > 0 && !l.lost
			}
		}
	}
}

// finish checks that, once all goes well, each replica gets to the master's version and nothing is left over.
func (w *world) finish() {
	for _, l := range w.links {
		l.stalled, l.largest = false, 1000
	}
	w.settle()
	if !w.master.Sent() {
		w.fail("version %d is never sent", w.master.Newest())
	}
	for _, l := range w.links {
		for _, r := range l.replicas {
			waitsForMore := r.target == core.Next && r.value == w.master.Newest() || r.target.IsNumber() && r.target > w.master.Newest()
			if r.calling && (!waitsForMore || w.closed || l.lost) {
				w.fail("%s at version %d waits for ever for %d", r.name, r.value, r.target)
			}
			// The first call may only learn of a refusal that was sent while things went badly.
			for try := 0; r.mapped && !r.closed && try < 2; try++ {
				r.sync(core.Newest)
				w.settle()
			}
			if r.mapped && !r.closed && (r.calling || !w.closed && !l.lost && r.value != w.master.Newest()) {
				w.fail("%s stays at version %d of %d", r.name, r.value, w.master.Newest())
			}
		}
	}
	w.close()
	w.settle()
	if !w.master.Done() {
		w.fail("the closed master is never done")
	}
	for _, l := range w.links {
		for _, r := range l.replicas {
			r.Close()
		}
		if l.free != linkRoom || len(l.waiting) > 0 || len(l.subscribers) > 0 {
			w.fail("a link is left with %d bytes of room, %d waiting, and %d subscribers", l.free, len(l.waiting), len(l.subscribers))
		}
	}
	for _, b := range w.buffers {
		c := parse(b.B)
		if b.Release(); b.B != nil {
			w.fail("%+v is never released", c)
		}
	}
}
