package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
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

// A star is a master on host 1, and its peers on the next hosts.
type star struct {
	Peers, Frames int
	Host          int
	Join          []string
}

func starData(frame int) []byte { return pattern(int64(frame)*256, 256) }

func (s star) node(ctx context.Context) (*co.Node, error) {
	return wall{Host: s.Host, Join: s.Join}.node(ctx)
}

func manyPeers(t *harness.Trial, peers int) (_ harness.Values, err error) {
	s := star{Peers: peers, Frames: 300, Host: 1}
	if t.Quick {
		s.Peers, s.Frames = peers/13, 20
	}
	master := starMaster.StartOn(t, 1, s)
	if s.Join, err = harness.Gather[string](master); err != nil {
		return nil, err
	}
	all := []*harness.Child{master}
	for s.Host = 2; s.Host <= s.Peers+1; s.Host++ {
		all = append(all, starPeer.StartOn(t, s.Host, s))
	}
	if _, err := harness.Gather[bool](all[1:]...); err != nil {
		return nil, err
	}
	values := harness.Values{}
	for _, name := range []string{"join", "map", "frames"} {
		if err := timeStage(values, name, all...); err != nil {
			return nil, err
		}
	}
	memory, err := ask[float64](master)
	if err != nil {
		return nil, err
	}
	values["master"] = memory[0]
	return values, harness.Stop(all...)
}

// enter fails unless the round is that frame's, and full.
func (s star) enter(ctx context.Context, swap *barrier.Barrier, frame int) error {
	round, err := swap.Enter(ctx)
	if err == nil && (round.Number != uint64(frame) || round.Entered != s.Peers+1) {
		return fmt.Errorf("frame %d was released as round %d, with %d entered", frame, round.Number, round.Entered)
	}
	return err
}

var starMaster = harness.NewRole("star master", func(ctx context.Context, parent *harness.Parent, s star) error {
	node, err := s.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	value := scene{Data: starData(0)}
	master, err := object.Register(node, &value, object.Name("scene"))
	if err != nil {
		return err
	}
	swap, err := barrier.New(node, s.Peers+1, barrier.Name("swap"))
	if err != nil {
		return err
	}
	await, base := awaitOthers(ctx, node, s.Peers), liveMemory()
	if err := parent.Send(node.Addr()); err != nil {
		return err
	}
	frames := func() error {
		for frame := 1; frame <= s.Frames; frame++ {
			value = scene{frame, starData(frame)}
			if _, err := master.Commit(ctx); err != nil {
				return err
			}
			if err := s.enter(ctx, swap, frame); err != nil {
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
})

var starPeer = harness.NewRole("star peer", func(ctx context.Context, parent *harness.Parent, s star) error {
	var (
		node    *co.Node
		value   scene
		replica *object.Replica
		swap    *barrier.Barrier
	)
	join := func() (err error) {
		if node, err = s.node(ctx); err != nil {
			return err
		}
		return endStage(ctx, node)
	}
	mapBoth := func() (err error) {
		if replica, err = object.Map(ctx, node, object.Named("scene"), &value); err != nil {
			return err
		}
		if swap, err = barrier.Map(ctx, node, object.Named("swap")); err != nil {
			return err
		}
		return endStage(ctx, node)
	}
	frames := func() error {
		for frame := 1; frame <= s.Frames; frame++ {
			if _, err := replica.Sync(ctx, object.Next); err != nil {
				return err
			}
			if value.Number != frame || !bytes.Equal(value.Data, starData(frame)) {
				return fmt.Errorf("frame %d: %w", frame, errWrongBytes)
			}
			if err := s.enter(ctx, swap, frame); err != nil {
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
	return node.Close()
})
