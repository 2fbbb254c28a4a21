package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/collage/collage/bench/internal/harness"
)

func init() {
	const peers = 130
	harness.Register(harness.Row{
		Name:   "growth/peers",
		About:  "130 peers join a master, map and run frames, beside 13",
		Netlab: []string{"--hosts", fmt.Sprint(peers + 1)},
		Sides:  tenfold(peers, manyPeers),
		Figures: slices.Concat(
			linear("ms", "join", "map", "frames", "CPU", "frames CPU of the master"), linear("MB", "master")),
		Timeout: 3 * time.Minute,
	})
}

func starData(frame int) []byte { return pattern(int64(frame)*256, 256) }

func manyPeers(t *harness.Trial, peers int) (harness.Values, error) {
	frames := 300
	if t.Quick {
		peers, frames = peers/13, 20
	}
	all, err := startReady(t, starRole, team{size: peers + 1, netlab: true}, frames)
	if err != nil {
		return nil, err
	}
	values := harness.Values{}
	for _, name := range []string{"join", "map", "frames"} {
		if err := timeStage(values, name, all...); err != nil {
			return nil, err
		}
	}
	memory, err := ask[float64](all[0])
	if err != nil {
		return nil, err
	}
	values["master"] = memory[0]
	return values, harness.Stop(all...)
}

var starRole = splitRole("star", starMaster, starPeer)

func starMaster(ctx context.Context, parent *harness.Parent, r rank[int]) error {
	node, err := r.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	m, value := &member{node: node, of: r.Of}, scene{Data: starData(0)}
	if err := m.publish(&value); err != nil {
		return err
	}
	await, base := awaitOthers(ctx, node, r.Of-1), liveMemory()
	if err := parent.Send(node.Addr()); err != nil {
		return err
	}
	frames := func() error {
		for frame := 1; frame <= r.Work; frame++ {
			value = scene{frame, starData(frame)}
			if err := m.share(ctx); err != nil {
				return err
			}
			if err := m.enter(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	if err := playStages(parent, stage{"join", await}, stage{"map", await}, stage{"frames", frames}); err != nil {
		return err
	}
	if err := sendGrowth(parent, base); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func starPeer(ctx context.Context, parent *harness.Parent, r rank[int]) error {
	m, value := &member{of: r.Of}, scene{}
	join := func() (err error) {
		if m.node, err = r.node(ctx); err != nil {
			return err
		}
		return endStage(ctx, m.node)
	}
	mapBoth := func() error {
		if err := m.join(ctx, &value, false); err != nil {
			return err
		}
		return endStage(ctx, m.node)
	}
	frames := func() error {
		for frame := 1; frame <= r.Work; frame++ {
			if err := m.share(ctx); err != nil {
				return err
			}
			if value.Number != frame || !bytes.Equal(value.Data, starData(frame)) {
				return fmt.Errorf("frame %d: %w", frame, errWrongBytes)
			}
			if err := m.enter(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	starData(0) // makes the pattern before anything is timed
	if err := parent.Send(true); err != nil {
		return err
	}
	if err := playStages(parent, stage{"join", join}, stage{"map", mapBoth}, stage{"frames", frames}); err != nil {
		return err
	}
	<-ctx.Done()
	return m.node.Close()
}
