package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/collage/collage/bench/internal/harness"
)

const trackedHosts = 32

func init() {
	side := func(name string, group bool) harness.Side {
		return harness.Side{Name: name, Run: func(t *harness.Trial) (harness.Values, error) {
			rounds := 180
			if t.Quick {
				rounds = 20
			}
			each, err := runRanks[harness.Values](t, trackerRole, team{size: trackedHosts, netlab: true, group: group}, rounds)
			if err != nil {
				return nil, err
			}
			return each[0], nil
		}}
	}
	harness.Register(harness.Row{
		Name:   "tracker",
		About:  "the tracker's processor time for a round of 32 hosts at 60 Hz with a multicast group, beside the same without",
		Netlab: []string{"--hosts", fmt.Sprint(trackedHosts)},
		Sides:  []harness.Side{side("ours", true), side("without", false)},
		Figures: []harness.Figure{
			{Name: "cpu", Unit: "µs", Beside: []string{"without"}, AtMost: 0.7},
		},
	})
}

var trackerRole = nodeRole("tracker", zero[frame, int], func(ctx context.Context, parent *harness.Parent, r rank[int], m *member, _ *frame) error {
	if err := m.enter(ctx); err != nil {
		return err
	}
	if r.Rank == 0 && r.Group && !eventually(ctx, 10*time.Second, func() bool { return m.node.Stats().Groups[0].Peers == r.Of-1 }) {
		return fmt.Errorf("not all hear the group: %+v", m.node.Stats().Groups[0])
	}
	var before time.Duration
	var err error
	for round := range r.Work + 1 {
		if err := m.enter(ctx); err != nil {
			return err
		}
		if round == 0 {
			before, err = harness.CPU()
		}
		time.Sleep(time.Second / 60) // as if it rendered
	}
	after, failure := harness.CPU()
	if err = errors.Join(err, failure); err != nil {
		return err
	}
	return parent.Finish(harness.Values{"cpu": float64((after - before).Microseconds()) / float64(r.Work)})
})
