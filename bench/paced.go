package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/collage/collage/bench/internal/harness"
)

func init() {
	mpi := []string{openMPI}
	staggered := paced{Processes: 4}
	harness.Register(harness.Row{
		Name:  "paced/staggered",
		About: "4 processes enter a barrier at 60 Hz, 3 ms apart, beside MPI_Barrier",
		Sides: []harness.Side{{Name: "ours", Run: staggered.ours}, {Name: openMPI, Needs: mpiNeeds, Run: staggered.mpi}},
		Figures: []harness.Figure{
			{Name: "median", Unit: "µs", Beside: mpi},
			{Name: "p99", Unit: "µs", Beside: mpi},
			{Name: "cpu", Unit: "%", Beside: mpi},
		},
	})
	for _, r := range []struct {
		name, about string
		paced
		atMost float64
	}{
		{"busy", "renders until it enters", paced{Processes: 2, Threads: 1, Renders: true}, 0},
		{"background", "renders on all its threads, also while it waits", paced{Processes: 2, Threads: 1, Background: true}, 1000},
	} {
		harness.Register(harness.Row{
			Name:    "paced/" + r.name,
			About:   "a barrier at 60 Hz between 2 processes with a core each, where each " + r.about,
			Sides:   []harness.Side{{Name: "ours", Needs: []string{"taskset", "env"}, Run: r.ours}},
			Figures: []harness.Figure{{Name: "median", Unit: "µs", AtMost: r.atMost}, {Name: "p99", Unit: "µs"}, {Name: "waiting", Unit: "%"}},
		})
	}
}

// paced is a barrier as a wall meets it: at 60 Hz, with members that come at different times.
type paced struct {
	Processes  int
	Threads    int  // if set, each process has one core, and this GOMAXPROCS
	Renders    bool // the time before an entry is spent computing, and not asleep
	Background bool // another goroutine computes all the time

	Frames int
	Dir    string
}

// due is when a rank enters: 2 to 11 ms into the frame, with each rank last in its turn.
func (p paced) due(frame, rank int) time.Duration {
	late := time.Duration((frame+rank)%p.Processes) * 9 * time.Millisecond / time.Duration(p.Processes-1)
	return time.Duration(frame)*frameTime + 2*time.Millisecond + late
}

func (p paced) sized(t *harness.Trial) paced {
	if p.Frames, p.Dir = 300, t.Dir; t.Quick {
		p.Frames = 20
	}
	return p
}

func (p paced) ours(t *harness.Trial) (harness.Values, error) {
	p = p.sized(t)
	tm := team{size: p.Processes}
	if p.Threads > 0 {
		tm.under = func(rank int) []string {
			return []string{"taskset", "-c", strconv.Itoa(rank), "env", fmt.Sprint("GOMAXPROCS=", p.Threads)}
		}
	}
	waiting, err := runRanks[float64](t, pacedRole, tm, p)
	if err != nil {
		return nil, err
	}
	values, err := p.values()
	if err == nil {
		values["waiting"] = slices.Max(waiting)
	}
	return values, err
}

func (p paced) mpi(t *harness.Trial) (harness.Values, error) {
	p = p.sized(t)
	if err := runMPI(t, "paced", false, p.Processes, p.Frames, p.Dir); err != nil {
		return nil, err
	}
	return p.values()
}

// values reads each process's entries and exits, and last its processor time. A delay
// lasts from a round's last entry to its last exit.
func (p paced) values() (harness.Values, error) {
	stamps, err := readStamps(p.Dir, p.Processes, 2*p.Frames+1)
	if err != nil {
		return nil, err
	}
	column := func(i int) (c []int64) {
		for _, s := range stamps {
			c = append(c, s[i])
		}
		return c
	}
	var delays []float64
	for i := range p.Frames {
		lastEntry, exits := slices.Max(column(2*i)), column(2*i+1)
		if slices.Min(exits) < lastEntry {
			return nil, fmt.Errorf("a process left round %d before all had entered", i+1)
		}
		delays = append(delays, float64(slices.Max(exits)-lastEntry)/1e3)
	}
	return harness.Values{
		"median": harness.Quantile(delays, 0.5),
		"p99":    harness.Quantile(delays, 0.99),
		"cpu":    p.percent(time.Duration(slices.Max(column(2 * p.Frames)))),
	}, nil
}

func (p paced) percent(of time.Duration) float64 {
	return 100 * of.Seconds() / (time.Duration(p.Frames) * frameTime).Seconds()
}

// A renderer keeps a core busy, and counts the time in which it got to run.
type renderer struct{ ran atomic.Int64 }

func (r *renderer) until(done func(now time.Time) bool) {
	const interrupted = 2 * time.Microsecond // a turn of the loop takes far less
	for last := time.Now(); !done(last); {
		now := time.Now()
		if turn := now.Sub(last); turn < interrupted {
			r.ran.Add(int64(turn))
		}
		last = now
	}
}

var pacedRole = nodeRole("paced", zero[frame, paced],
	func(ctx context.Context, parent *harness.Parent, r rank[paced], m *member, _ *frame) error {
		if err := m.enter(ctx); err != nil {
			return err
		}
		p, begin := r.Work, time.Now()
		var render renderer
		var finished atomic.Bool
		defer finished.Store(true)
		if p.Background {
			go render.until(func(time.Time) bool { return finished.Load() })
		}
		before, err := harness.CPU()
		if err != nil {
			return err
		}
		stamps := make([]int64, 0, 2*p.Frames+1)
		for i := range p.Frames {
			if due := begin.Add(p.due(i, r.Rank)); p.Renders {
				render.until(due.Before)
			} else {
				time.Sleep(time.Until(due))
			}
			stamps = append(stamps, now())
			if err := m.enter(ctx); err != nil {
				return err
			}
			stamps = append(stamps, now())
		}
		after, err := harness.CPU()
		if err != nil {
			return err
		}
		waiting := max(0, after-before-time.Duration(render.ran.Load()))
		finished.Store(true)
		if err := writeStamps(p.Dir, r.Rank, append(stamps, int64(after-before))); err != nil {
			return err
		}
		return parent.Finish(p.percent(waiting))
	})
