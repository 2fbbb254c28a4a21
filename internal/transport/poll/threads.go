package poll

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// While goroutines keep all of Go's threads busy, it looks at the network every 10 ms, and needs as long again
// to run whoever has woken. Nothing can interrupt a goroutine sooner, but the kernel can interrupt a thread.
// So a process in which arrivals keep meeting that state gets more threads, until one is idle.
const (
	// A reader that was starved has not run for this long, so many times in a row.
	starvedGap, starvedTimes = 8 * time.Millisecond, 4
)

var threads struct {
	lastWoken atomic.Int64

	sync.Mutex
	pollers       int // that allow it
	starved       int
	before, after int // GOMAXPROCS; after is zero unless it was raised
	samples       [2]metrics.Sample
}

// noteWoken is called by a reader that the network has woken.
func noteWoken() {
	now := Now()
	if gap := now - time.Duration(threads.lastWoken.Swap(int64(now))); gap < starvedGap {
		return
	}
	t := &threads
	t.Lock()
	defer t.Unlock()
	if t.pollers == 0 {
		return
	}
	t.samples[0].Name, t.samples[1].Name = "/sched/goroutines/running:goroutines", "/sched/goroutines/runnable:goroutines"
	metrics.Read(t.samples[:])
	have, running, waiting := runtime.GOMAXPROCS(0), int(t.samples[0].Value.Uint64()), int(t.samples[1].Value.Uint64())
	if t.starved++; running < have || waiting == 0 {
		t.starved = 0
	}
	if t.starved < starvedTimes {
		return
	}
	if t.starved = 0; have != t.after { // the program has set it meanwhile, or this is the first time
		t.before = have
	}
	// The bound is for a program that starts a goroutine for each thread, again and again.
	if t.after = min(have+waiting, 2*t.before+2); t.after > have {
		runtime.GOMAXPROCS(t.after)
	}
}

// AddThreads lets the process raise GOMAXPROCS as described above. When all callers have called done, it is put back.
func AddThreads() (done func()) {
	t := &threads
	t.Lock()
	defer t.Unlock()
	t.pollers++
	return sync.OnceFunc(func() {
		t.Lock()
		defer t.Unlock()
		if t.pollers--; t.pollers == 0 && t.after != 0 {
			if runtime.GOMAXPROCS(0) == t.after {
				runtime.GOMAXPROCS(t.before)
			}
			t.after = 0
		}
	})
}
