package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/collage/collage/bench/internal/harness"
)

const nodesEach = 50 // in a process

func init() {
	for _, route := range []string{"", "host/"} {
		var figures []harness.Figure
		for _, f := range [][2]string{{"bytes", "MB"}, {"memory", "MB"}, {"cpu", "ms"}} {
			figures = append(figures, harness.Figure{Name: f[0], Unit: f[1], Beside: []string{"a tenth"}, AtMost: 12})
		}
		side := func(name string, nodes int) harness.Side {
			return harness.Side{Name: name, Run: func(t *harness.Trial) (harness.Values, error) { return manyNodes(t, nodes, route != "") }}
		}
		harness.Register(harness.Row{
			Name:    route + "growth/nodes",
			About:   "what the application spends on 1,000 nodes that join, map and run frames, beside 100",
			Sides:   []harness.Side{side("ours", 1000), side("a tenth", 100)},
			Figures: figures,
			Timeout: 3 * time.Minute,
		})
	}
}

type cluster struct{ Nodes, Frames int }

func manyNodes(t *harness.Trial, nodes int, shared bool) (harness.Values, error) {
	work := cluster{nodes, 100}
	if t.Quick {
		work = cluster{max(nodes/5, nodesEach), 10}
	}
	results, err := runRanks[harness.Values](t, clusterRole, team{size: 1 + work.Nodes/nodesEach, shared: shared}, work)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

var clusterRole = splitRole("cluster", clusterMaster, clusterPeers)

func (c cluster) run(ctx context.Context, m *member, value *scene) error {
	for frame := 1; frame <= c.Frames; frame++ {
		if err := m.enter(ctx); err != nil { // at first, all have mapped
			return err
		}
		if m.master != nil {
			*value = scene{frame, starData(frame)}
		}
		if err := m.share(ctx); err != nil {
			return err
		}
		if value.Number != frame || !bytes.Equal(value.Data, starData(frame)) {
			return fmt.Errorf("frame %d: %w", frame, errWrongBytes)
		}
	}
	return m.enter(ctx)
}

func clusterMaster(ctx context.Context, parent *harness.Parent, r rank[cluster]) error {
	node, err := r.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	m, value := &member{node: node, of: r.Work.Nodes + 1}, scene{Data: starData(0)}
	base := liveMemory()
	before, err := harness.CPU()
	if err = errors.Join(err, m.publish(&value), parent.Send(node.Addr())); err == nil {
		err = r.Work.run(ctx, m, &value)
	}
	after, failure := harness.CPU()
	if err = errors.Join(err, failure); err != nil {
		return err
	}
	values := harness.Values{"cpu": float64(after-before) / 1e6, "memory": float64(liveMemory()-base) / 1e6}
	for _, p := range node.Stats().Peers {
		values["bytes"] += float64(p.BytesSent+p.BytesReceived) / 1e6
	}
	return parent.Finish(values)
}

func clusterPeers(ctx context.Context, parent *harness.Parent, r rank[cluster]) (err error) {
	results := make(chan error)
	for range nodesEach {
		go func() {
			m, value := &member{of: r.Work.Nodes + 1}, scene{}
			var err error
			if m.node, err = r.node(ctx); err == nil {
				defer m.node.Close()
				if err = m.join(ctx, &value, false); err == nil {
					err = r.Work.run(ctx, m, &value)
				}
			}
			results <- err
			<-ctx.Done()
		}()
	}
	for i := 0; i < nodesEach && err == nil; i++ {
		err = <-results
	}
	if err != nil {
		return err
	}
	return parent.Finish(harness.Values{})
}
