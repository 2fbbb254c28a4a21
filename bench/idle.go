package main

import (
	"context"
	"fmt"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/object"
)

func init() {
	harness.Register(harness.Row{
		Name:  "idle",
		About: "the share of a core that two connected nodes each use, one of them waiting in Sync",
		Sides: []harness.Side{{Name: "ours", Run: idle}},
		Figures: []harness.Figure{
			{Name: "master", Unit: "%", AtMost: 1},
			{Name: "replica", Unit: "%", AtMost: 1},
		},
	})
}

func idle(t *harness.Trial) (harness.Values, error) {
	window := 5 * time.Second // the default PeerTimeout, so heartbeats are in it
	if t.Quick {
		window = time.Second
	}
	pair, err := startReady(t, idleRole, team{size: 2}, window)
	if err != nil {
		return nil, err
	}
	master, replica := pair[0], pair[1]
	if err := master.Send("measure"); err != nil {
		return nil, err
	}
	shares, err := harness.Gather[float64](master, replica)
	if err != nil {
		return nil, err
	}
	// A node that had lost its peer would be idle too: the waiting Sync has to work.
	if err := master.Send("commit"); err != nil {
		return nil, err
	}
	var got idleState
	if err := replica.Recv(&got); err != nil {
		return nil, err
	}
	if got.Frame != 2 {
		return nil, fmt.Errorf("the replica woke at frame %d, not 2", got.Frame)
	}
	return harness.Values{"master": shares[0], "replica": shares[1]}, harness.Stop(replica, master)
}

type idleState struct{ Frame int }

var idleRole = splitRole("idle", idleMaster, idleReplica)

func idleMaster(ctx context.Context, parent *harness.Parent, r rank[time.Duration]) error {
	node, err := r.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	state := idleState{Frame: 1}
	master, err := object.Register(node, &state, object.Name("state"))
	if err != nil {
		return err
	}
	if err := parent.Send(node.Addr()); err != nil {
		return err
	}
	if err := parent.Recv(new(string)); err != nil {
		return err
	}
	if err := sendCPUShare(parent, r.Work); err != nil {
		return err
	}
	if err := parent.Recv(new(string)); err != nil {
		return err
	}
	state.Frame++
	if _, err := master.Commit(ctx); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func idleReplica(ctx context.Context, parent *harness.Parent, r rank[time.Duration]) error {
	node, err := r.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	var state idleState
	replica, err := object.Map(ctx, node, object.Named("state"), &state)
	if err != nil {
		return err
	}
	synced := make(chan error, 1)
	go func() {
		_, err := replica.Sync(ctx, object.Next)
		synced <- err
	}()
	if err := parent.Send(true); err != nil {
		return err
	}
	if err := sendCPUShare(parent, r.Work); err != nil {
		return err
	}
	if err := <-synced; err != nil {
		return err
	}
	return parent.Finish(state)
}

// sendCPUShare reports the percentage of one core that this process uses in the window.
func sendCPUShare(parent *harness.Parent, window time.Duration) error {
	start := time.Now()
	before, err := harness.CPU()
	if err != nil {
		return err
	}
	time.Sleep(window)
	after, err := harness.CPU()
	if err != nil {
		return err
	}
	return parent.Send(100 * (after - before).Seconds() / time.Since(start).Seconds())
}
