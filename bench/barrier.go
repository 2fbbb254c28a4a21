package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/collage/collage/bench/internal/harness"
)

const frameBytes = 256

func init() {
	mpi := []string{openMPI}
	for _, size := range []struct {
		processes   int
		median, p99 float64 // targets, as ratios; 0 is none
	}{{2, 2, 0}, {4, 1, 0}, {8, 0.85, 1}, {16, 0.6, 1}} {
		l := loop{Processes: size.processes}
		harness.Register(harness.Row{
			Name:  fmt.Sprint("barrier/", l.Processes),
			About: fmt.Sprintf("a barrier round among %d processes on TCP loopback, beside MPI_Barrier", l.Processes),
			Sides: []harness.Side{l.ours("ours", ""), l.mpi()},
			Figures: []harness.Figure{
				{Name: "median", Unit: "µs", Beside: mpi, AtMost: size.median},
				{Name: "p99", Unit: "µs", Beside: mpi, AtMost: size.p99},
				{Name: "mean", Unit: "µs", Beside: mpi},
			},
		})
		harness.Register(harness.Row{
			Name:    fmt.Sprint("secret/", l.Processes),
			About:   fmt.Sprintf("a barrier round among %d processes with a secret, beside the same without", l.Processes),
			Sides:   []harness.Side{l.ours("ours", benchSecret), l.ours("plain", "")},
			Figures: []harness.Figure{{Name: "median", Unit: "µs", Beside: []string{"plain"}, AtMost: 1.3}},
		})
	}
	for _, processes := range []int{4, 8} {
		l := loop{Processes: processes, Frames: true}
		harness.Register(harness.Row{
			Name:  fmt.Sprint("loop/", processes),
			About: fmt.Sprintf("a 256-byte commit, sync and barrier among %d processes, beside MPI and NATS", processes),
			Sides: []harness.Side{l.ours("ours", ""), l.mpi(), l.nats()},
			Figures: []harness.Figure{
				{Name: "rate", Unit: "frames/s", Beside: mpi, AtLeast: 1},
				{Name: "rate", Unit: "frames/s", Beside: []string{natsPeer}, AtLeast: 3},
			},
		})
	}
	frames := loop{Processes: 4, Frames: true}
	harness.Register(harness.Row{
		Name:  "allocations",
		About: "heap allocations of a warm commit, sync and barrier round, in the worst of 4 processes",
		Sides: []harness.Side{frames.ours("ours", ""), frames.ours("with a secret", benchSecret)},
		Figures: []harness.Figure{
			{Name: "allocations", Unit: "a frame", AtMost: 0.01}, // heartbeats make a few in each second
			{Name: "allocations", Unit: "a frame", Beside: []string{"with a secret"}},
		},
	})
}

func (l loop) ours(name, secret string) harness.Side {
	return harness.Side{Name: name, Run: func(t *harness.Trial) (harness.Values, error) {
		l := l.sized(t)
		allocations, err := runRanks[float64](t, loopRole, team{size: l.Processes, secret: secret, shared: l.Shared}, l)
		if err != nil {
			return nil, err
		}
		values, err := l.values()
		if err == nil {
			values["allocations"] = slices.Max(allocations)
		}
		return values, err
	}}
}

func (l loop) mpi() harness.Side {
	return harness.Side{Name: openMPI, Needs: mpiNeeds, Run: func(t *harness.Trial) (harness.Values, error) {
		l, bytes := l.sized(t), 0
		if l.Frames {
			bytes = frameBytes
		}
		if err := runMPI(t, "rounds", l.Shared, l.Processes, l.Warmup, l.Rounds, bytes, l.Dir); err != nil {
			return nil, err
		}
		return l.values()
	}}
}

type frame struct{ Data [frameBytes]byte }

var loopRole = nodeRole("loop", zero[frame, loop],
	func(ctx context.Context, parent *harness.Parent, r rank[loop], m *member, f *frame) error {
		if err := m.enter(ctx); err != nil { // all have mapped
			return err
		}
		var warm, done runtime.MemStats
		l := r.Work
		err := l.run(r.Rank, func(number int) error {
			switch number { // outside the timed rounds, as this stops the world
			case l.Warmup / 2:
				runtime.ReadMemStats(&warm)
			case l.Warmup + l.Rounds + 1:
				runtime.ReadMemStats(&done)
			}
			if l.Frames {
				if err := shareStamped(ctx, m, f.Data[:], number); err != nil {
					return err
				}
			}
			return m.enter(ctx)
		})
		if err != nil {
			return err
		}
		return parent.Finish(float64(done.Mallocs-warm.Mallocs) / float64(l.Rounds+l.Warmup/2))
	})

// shareStamped changes all of data, which is part of the member's object, and checks it on the replicas.
func shareStamped(ctx context.Context, m *member, data []byte, number int) error {
	if m.master != nil {
		stamp(data, number)
	}
	if err := m.share(ctx); err != nil || m.master != nil {
		return err
	}
	return checkStamp(data, number)
}
