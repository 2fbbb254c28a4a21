package main

import (
	"context"
	"fmt"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
)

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
