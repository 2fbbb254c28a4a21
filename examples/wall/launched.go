package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/launch"
	"github.com/collage/collage/examples/internal/cli"
)

// meetingTime bounds the wait for a job's other ranks.
const meetingTime = 2 * time.Minute

// takeRank makes rank 0 of a job the application, and the others its tiles.
// All have the same command line, so a tile passes over the application's flags.
func (o *options) takeRank(given map[string]bool) error {
	place, err := launch.Here()
	if err != nil || place.Launcher == "" {
		return err
	}
	switch tiles := place.Size - 1; {
	case given["tile"] || o.child:
		return errors.New("-tile and -child need -role tile")
	case tiles == 0:
		return nil
	case o.standby:
		return errors.New("-standby is of no use under a launcher, which ends the job with its first failure: use -role")
	case !given["layout"]:
		o.layout.Grid = squarest(tiles)
	case o.layout.tiles() != tiles:
		return fmt.Errorf("-layout %v needs %d processes, one of them the application, and the job has %d",
			o.layout.Grid, o.layout.tiles()+1, place.Size)
	}
	if o.launched, o.role = true, "app"; place.Rank > 0 {
		o.role, o.tile = "tile", place.Rank-1
	}
	return nil
}

func squarest(tiles int) cli.Size {
	rows := 1
	for r := 2; r*r <= tiles; r++ {
		if tiles%r == 0 {
			rows = r
		}
	}
	return cli.Size{X: tiles / rows, Y: rows}
}

func startNode(ctx context.Context, o *options) (*co.Node, error) {
	if !o.launched {
		return co.Start(ctx, o.node)
	}
	ctx, cancel := context.WithTimeout(ctx, meetingTime)
	defer cancel()
	node, _, err := launch.Start(ctx, o.node)
	return node, err
}

// runLaunchedTile shows one application, as a job has no other.
func runLaunchedTile(o *options) error {
	if o.node.Name == "" {
		o.node.Name = fmt.Sprintf("tile-%d", o.tile)
	}
	stopped := interrupted()
	node, err := startNode(stopped, o)
	if err == nil {
		defer node.Close()
		o.operate.Metrics, o.operate.Announce = "", "" // those are the application's
		stop, failure := o.operate.Start(node, tell)
		defer stop()
		if failure != nil {
			return failure
		}
		// A launcher signals all ranks at once, and the application then wants a last frame.
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		context.AfterFunc(stopped, func() { time.AfterFunc(patience, cancel) })
		s := &screen{node: node, index: o.tile}
		if err = show(ctx, s, nil, nil); errors.Is(err, errors.ErrUnsupported) {
			err = showUnlocked(ctx, s)
		}
		if err != nil {
			// If the application failed, its exit code should be the first that the launcher sees.
			select {
			case <-stopped.Done():
			case <-time.After(time.Second):
			}
		}
	}
	if stopped.Err() != nil {
		return nil
	}
	return err
}
