package main

import (
	"context"
	"errors"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func init() {
	harness.Register(harness.Row{
		Name:    "failover/standby",
		About:   "a frame of loop/4 with a standby, beside the same with one more tile",
		Sides:   []harness.Side{{Name: "ours", Run: loopWithStandby}, loop{Processes: 5, Frames: true}.ours("a tile", "")},
		Figures: []harness.Figure{{Name: "mean", Unit: "µs", Beside: []string{"a tile"}, AtMost: 1.3}},
	})
}

func loopWithStandby(t *harness.Trial) (harness.Values, error) {
	l := loop{Processes: 4, Frames: true}.sized(t)
	var standby *harness.Child
	_, err := runRanks[float64](t, loopRole, team{size: l.Processes, follow: true, first: func(join string) error {
		standby = standbyRole.Start(t, rank[loop]{Work: l, Join: join})
		return standby.Recv(new(bool))
	}}, l)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(standby.Recv(new(bool)), harness.Stop(standby)); err != nil {
		return nil, err
	}
	return l.values()
}

// standbyRole syncs to and checks each frame, and hears of each round.
var standbyRole = harness.NewRole("standby", func(ctx context.Context, parent *harness.Parent, r rank[loop]) error {
	node, err := co.Start(ctx, co.Config{NoSharedMemory: true, Join: []string{r.Join}})
	if err != nil {
		return err
	}
	defer node.Close()
	var f frame
	m := new(member)
	if m.replica, err = object.Map(ctx, node, object.Named("value"), &f, object.Standby()); err != nil {
		return err
	}
	_, err = barrier.Map(ctx, node, object.Named("swap"), barrier.Standby())
	err = errors.Join(err, parent.Send(true))
	for number := 1; err == nil && number <= r.Work.Warmup+r.Work.Rounds+1; number++ {
		err = shareStamped(ctx, m, f.Data[:], number)
	}
	if err != nil {
		return err
	}
	return parent.Finish(true)
})
