package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func init() {
	for _, size := range []struct {
		processes   int
		median, p99 float64 // targets, as ratios; 0 is none
	}{{2, 2, 0}, {4, 1, 0}, {8, 0.85, 1}, {16, 0.6, 1}} {
		n, beside := size.processes, []string{openMPI}
		harness.Register(harness.Row{
			Name:  fmt.Sprint("barrier/", n),
			About: fmt.Sprintf("a barrier round among %d processes on TCP loopback, beside MPI_Barrier", n),
			Sides: []harness.Side{
				{Name: "ours", Run: func(t *harness.Trial) (harness.Values, error) { return ourBarrier(t, n) }},
				{Name: openMPI, Needs: mpiNeeds, Run: func(t *harness.Trial) (harness.Values, error) { return mpiBarrier(t, n) }},
			},
			Figures: []harness.Figure{
				{Name: "median", Unit: "µs", Beside: beside, AtMost: size.median},
				{Name: "p99", Unit: "µs", Beside: beside, AtMost: size.p99},
				{Name: "mean", Unit: "µs", Beside: beside},
			},
		})
	}
}

func mpiBarrier(t *harness.Trial, processes int) (harness.Values, error) {
	l := newLoop(t, processes)
	if err := runMPI(t, "barrier", processes, strconv.Itoa(l.Warmup), strconv.Itoa(l.Rounds), l.Dir); err != nil {
		return nil, err
	}
	return l.values()
}

func ourBarrier(t *harness.Trial, processes int) (harness.Values, error) {
	l := newLoop(t, processes)
	children := []*harness.Child{barrierRole.Start(t, barrierArgs{Loop: l})}
	var address string
	if err := children[0].Recv(&address); err != nil {
		return nil, err
	}
	for rank := 1; rank < processes; rank++ {
		children = append(children, barrierRole.Start(t, barrierArgs{l, rank, []string{address}}))
	}
	if _, err := harness.Gather[bool](children...); err != nil {
		return nil, err
	}
	if err := harness.Stop(children...); err != nil {
		return nil, err
	}
	return l.values()
}

type barrierArgs struct {
	Loop loop
	Rank int // 0 is the master, which takes part
	Join []string
}

var barrierRole = harness.NewRole("barrier", func(ctx context.Context, parent *harness.Parent, a barrierArgs) error {
	node, err := co.Start(ctx, co.Config{Join: a.Join})
	if err != nil {
		return err
	}
	defer node.Close()

	var swap *barrier.Barrier
	if a.Rank == 0 {
		if swap, err = barrier.New(node, a.Loop.Processes, barrier.Name("swap")); err == nil {
			err = parent.Send(node.Addr())
		}
	} else {
		swap, err = barrier.Map(ctx, node, object.Named("swap"))
	}
	if err != nil {
		return err
	}

	var number uint64
	err = a.Loop.run(a.Rank, func() error {
		round, err := swap.Enter(ctx)
		if number++; err == nil && (round.Number != number || round.Entered != a.Loop.Processes) {
			return fmt.Errorf("released as number %d, with %d entered", round.Number, round.Entered)
		}
		return err
	})
	if err != nil {
		return err
	}
	return parent.Finish(true)
})
