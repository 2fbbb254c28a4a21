package main

import (
	"bytes"
	"context"
	"slices"

	"github.com/collage/collage/bench/internal/harness"
)

func init() {
	harness.Register(harness.Row{
		Name:   "multicast/commit",
		About:  "commits of 32 MiB to 8 replicas over 1 Gbit/s, beside the same without a group",
		Netlab: []string{"--hosts", "9", "--rate", "1gbit"},
		Sides: []harness.Side{
			{Name: "ours", Run: func(t *harness.Trial) (harness.Values, error) {
				return largeCommits(t, wall{Replicas: 8, Group: true, Commits: 3}, 8)
			}},
			{Name: "TCP", Run: func(t *harness.Trial) (harness.Values, error) {
				return largeCommits(t, wall{Replicas: 8, Commits: 1}, 8)
			}},
		},
		Figures: []harness.Figure{
			{Name: "first", Unit: "MB/s", AtLeast: 90},
			{Name: "later", Unit: "MB/s", AtLeast: 90},
			{Name: "first", Unit: "MB/s", Beside: []string{"TCP"}},
		},
	})
}

// largeCommits times each from the call of Commit to the return of the slowest Sync, among the first
// so many replicas.
func largeCommits(t *harness.Trial, w wall, timed int) (harness.Values, error) {
	if w.Size = 32 << 20; t.Quick {
		w.Size /= 8
	}
	master, replicas, err := w.start(t, largeMaster, largeReplica)
	if err != nil {
		return nil, err
	}
	var rates []float64
	for range w.Commits {
		var start int64
		if err := master.Send("commit"); err != nil {
			return nil, err
		}
		if err := master.Recv(&start); err != nil {
			return nil, err
		}
		synced, err := harness.Gather[int64](replicas...)
		if err != nil {
			return nil, err
		}
		rates = append(rates, megabytesPerSecond(int64(w.Size), slices.Max(synced[:timed])-start))
		// Only now, so that no check takes a core from a replica that is still receiving.
		if err := tell("check", replicas...); err != nil {
			return nil, err
		}
		if _, err := harness.Gather[bool](replicas...); err != nil {
			return nil, err
		}
	}
	values := harness.Values{"first": rates[0]}
	if len(rates) > 1 {
		values["later"] = harness.Quantile(rates[1:], 0.5)
	}
	return values, finish(master, replicas)
}

var largeMaster = harness.NewRole("large master", func(ctx context.Context, parent *harness.Parent, w wall) error {
	return w.commitWhenTold(ctx, parent, func(number int) []byte { return random(w.Size, byte(number)) })
})

var largeReplica = harness.NewRole("large replica", func(ctx context.Context, parent *harness.Parent, w wall) error {
	return w.asReplica(ctx, parent, func(value *scene, synced int64) error {
		if err := parent.Send(synced); err != nil {
			return err
		}
		if err := parent.Recv(new(string)); err != nil {
			return err
		}
		if !bytes.Equal(value.Data, random(w.Size, byte(value.Number))) {
			return errWrongBytes
		}
		return parent.Send(true)
	})
})
