package main

import (
	"bytes"
	"context"
	"math"

	"github.com/collage/collage/bench/internal/harness"
)

const (
	warmCommits  = 3
	timedCommits = 5
)

func init() {
	harness.Register(harness.Row{
		Name:   "compress",
		About:  "commits of rendered 4K frames over 1 Gbit/s, beside as many random bytes",
		Netlab: []string{"--hosts", "2", "--rate", "1gbit"},
		Sides:  []harness.Side{{Name: "ours", Run: compressedCommits}},
		Figures: []harness.Figure{
			{Name: "smooth", Unit: "MB/s", AtLeast: 250},
			{Name: "textured", Unit: "MB/s", AtLeast: 250},
			{Name: "random", Unit: "MB/s", AtLeast: 100},
		},
	})
}

// contents returns what each commit holds: for each figure, two values in turn.
func contents(size int) func(number int) []byte {
	height := int(math.Round(math.Sqrt(float64(size) / 4 * 9 / 16)))
	width := size / 4 / height
	var all [3][2][]byte
	for view := range 2 {
		all[0][view], all[1][view] = picture(width, height, view, false), picture(width, height, view, true)
		all[2][view] = random(size, byte(view))
	}
	return func(number int) []byte { return all[(number-1)/(warmCommits+timedCommits)][number%2] }
}

func compressedCommits(t *harness.Trial) (harness.Values, error) {
	w := wall{Replicas: 1, Commits: 3 * (warmCommits + timedCommits), Size: 3840 * 2160 * 4, Whole: true}
	if t.Quick {
		w.Size /= 16
	}
	master, replicas, err := w.start(t, pictureMaster, pictureReplica)
	if err != nil {
		return nil, err
	}
	values := harness.Values{}
	for _, name := range []string{"smooth", "textured", "random"} {
		var rates []float64
		for range warmCommits + timedCommits {
			if err := master.Send("commit"); err != nil {
				return nil, err
			}
			times, err := harness.Gather[int64](master, replicas[0])
			if err != nil {
				return nil, err
			}
			rates = append(rates, megabytesPerSecond(int64(w.Size), times[1]-times[0]))
		}
		values[name] = harness.Quantile(rates[warmCommits:], 0.5)
	}
	return values, finish(master, replicas)
}

var pictureMaster = harness.NewRole("picture master", func(ctx context.Context, parent *harness.Parent, w wall) error {
	return w.commitWhenTold(ctx, parent, contents(w.Size))
})

var pictureReplica = harness.NewRole("picture replica", func(ctx context.Context, parent *harness.Parent, w wall) error {
	content := contents(w.Size)
	return w.asReplica(ctx, parent, func(value *scene, synced int64) error {
		if !bytes.Equal(value.Data, content(value.Number)) {
			return errWrongBytes
		}
		return parent.Send(synced)
	})
})
