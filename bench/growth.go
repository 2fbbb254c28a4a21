package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
)

const (
	tenth = "a tenth"
	// Ten times the work should cost about ten times as much. Caches and the collector add a little.
	mostGrowth = 15
)

// tenfold sets some work beside a tenth of it.
func tenfold(size int, run func(t *harness.Trial, size int) (harness.Values, error)) []harness.Side {
	return []harness.Side{
		{Name: "ours", Run: func(t *harness.Trial) (harness.Values, error) { return run(t, size) }},
		{Name: tenth, Run: func(t *harness.Trial) (harness.Values, error) { return run(t, size/10) }},
	}
}

// linear returns figures that must grow no faster than the work.
func linear(unit string, names ...string) (figures []harness.Figure) {
	for _, name := range names {
		figures = append(figures, harness.Figure{Name: name, Unit: unit, Beside: []string{tenth}, AtMost: mostGrowth})
	}
	return figures
}

// A stage is a piece of a role's work, which it does when the parent names it.
type stage struct {
	name string
	run  func() error
}

// An effort is what a stage took in one process.
type effort struct {
	Start, End int64
	CPU        time.Duration
}

// playStages does each stage in turn, once the parent has named it.
func playStages(parent *harness.Parent, stages ...stage) error {
	for _, s := range stages {
		var name string
		if err := parent.Recv(&name); err != nil {
			return err
		}
		if name != s.name {
			return fmt.Errorf("was told to %s in place of %s", name, s.name)
		}
		before, err := harness.CPU()
		if err != nil {
			return err
		}
		start := now()
		if err := s.run(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		end := now()
		after, err := harness.CPU()
		if err != nil {
			return err
		}
		if err := parent.Send(effort{start, end, after - before}); err != nil {
			return err
		}
	}
	return nil
}

// timeStage has children, the master first, do a stage together. It records the milliseconds from the
// first start to the last end, and those of their processors, which also add to the figure "CPU".
func timeStage(values harness.Values, name string, children ...*harness.Child) error {
	if err := tell(name, children...); err != nil {
		return err
	}
	efforts, err := harness.Gather[effort](children...)
	if err != nil {
		return err
	}
	all := efforts[0]
	for _, e := range efforts[1:] {
		all = effort{min(all.Start, e.Start), max(all.End, e.End), all.CPU + e.CPU}
	}
	values[name], values[name+" CPU"] = float64(all.End-all.Start)/1e6, float64(all.CPU)/1e6
	values[name+" CPU of the master"] = float64(efforts[0].CPU) / 1e6
	values["CPU"] += values[name+" CPU"]
	return nil
}

// stageOver tells a master that the others have done a stage, so that its serving of them is counted.
var stageOver = co.NewCommand[struct{}, struct{}]("stage over")

// awaitOthers returns a stage's work for a master: to wait until so many peers have called stageOver.
func awaitOthers(ctx context.Context, node *co.Node, peers int) func() error {
	over := make(chan struct{}, peers)
	stageOver.Handle(node, func(context.Context, *co.Peer, struct{}) (struct{}, error) {
		over <- struct{}{}
		return struct{}{}, nil
	})
	return func() error {
		for range peers {
			select {
			case <-over:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}
}

// endStage answers awaitOthers, from a node whose first peer is the master.
func endStage(ctx context.Context, node *co.Node) error {
	peers := node.Peers()
	if len(peers) == 0 {
		return co.ErrPeerLost
	}
	_, err := stageOver.Call(ctx, peers[0], struct{}{})
	return err
}

// liveMemory is the heap and stacks in use. Unlike the resident size, it holds no garbage and no
// fixed cost of the runtime, which would hide the growth of a small run.
func liveMemory() float64 {
	runtime.GC()
	runtime.GC() // empties the pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc + m.StackInuse)
}

// sendGrowth reports, when the parent asks, the megabytes that have come into use since base.
func sendGrowth(parent *harness.Parent, base float64) error {
	if err := parent.Recv(new(string)); err != nil {
		return err
	}
	return parent.Send((liveMemory() - base) / 1e6)
}

// ask has each child send the value that it has ready.
func ask[T any](children ...*harness.Child) ([]T, error) {
	if err := tell("report", children...); err != nil {
		return nil, err
	}
	return harness.Gather[T](children...)
}

// peakMemory is the most bytes that this process has had resident.
func peakMemory() (float64, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(status))
	var kilobytes float64
	if _, err := fmt.Sscan(fields[slices.Index(fields, "VmHWM:")+1], &kilobytes); err != nil {
		return 0, fmt.Errorf("read VmHWM: %w", err)
	}
	return kilobytes * 1024, nil
}
