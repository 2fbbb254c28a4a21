package main

import (
	"bytes"
	"context"
	"os"
	"slices"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/object"
)

const (
	frameTime = time.Second / 60
	lastCalm  = 30 // the frame after which a replica departs
)

func init() {
	harness.Register(harness.Row{
		Name:   "multicast/frames",
		About:  "from Commit to Sync in a 60 Hz loop of small commits to 4 replicas, at 1% loss",
		Netlab: []string{"--hosts", "5", "--loss", "1"},
		Sides:  []harness.Side{{Name: "ours", Run: smallFrames}},
		Figures: []harness.Figure{
			{Name: "median", Unit: "ms"},
			{Name: "p99", Unit: "ms", AtMost: 5},
			{Name: "longest", Unit: "ms"},
		},
	})
	for _, r := range []struct {
		name, about string
		depart      departure
		target      float64
	}{
		{"kill", "is killed", func(c *harness.Child) error { return c.Signal(os.Kill) }, 1000},
		{"freeze", "is frozen", func(c *harness.Child) error { return c.Signal(harness.Freeze) }, 1000},
		{"exit", "exits cleanly", func(c *harness.Child) error { return harness.Stop(c) }, 16}, // within a frame
	} {
		stay := departure(func(*harness.Child) error { return nil })
		harness.Register(harness.Row{
			Name:   "multicast/" + r.name,
			About:  "the longest delay at 3 replicas of a 60 Hz loop when a fourth " + r.about,
			Netlab: []string{"--hosts", "5"},
			Sides:  []harness.Side{{Name: "ours", Run: r.depart.run}, {Name: "undisturbed", Run: stay.run}},
			Figures: []harness.Figure{
				{Name: "longest", Unit: "ms", AtMost: r.target},
				{Name: "longest", Unit: "ms", Beside: []string{"undisturbed"}},
			},
		})
	}
}

// frameTimes are a master's stamps for each commit.
type frameTimes struct{ Due, Called []int64 }

// frames runs the loop. The first replica is handed to depart after lastCalm.
// Without that, its stamps are among those returned.
func (w wall) frames(t *harness.Trial, depart departure) (sent frameTimes, synced [][]int64, err error) {
	master, replicas, err := w.start(t, frameMaster, frameReplica)
	if err != nil {
		return sent, nil, err
	}
	if err := master.Send("start"); err != nil {
		return sent, nil, err
	}
	if _, err := harness.Gather[bool](replicas...); err != nil {
		return sent, nil, err
	}
	first := replicas[0]
	if depart != nil {
		if err := depart(first); err != nil {
			return sent, nil, err
		}
		replicas = replicas[1:]
	}
	if err := master.Recv(&sent); err != nil {
		return sent, nil, err
	}
	if synced, err = harness.Gather[[]int64](replicas...); err != nil {
		return sent, nil, err
	}
	if depart != nil {
		first.Kill() // if frozen, it would hold up the master's Close
	}
	return sent, synced, finish(master, replicas)
}

// delays are the milliseconds from a master's stamps to each replica's, from a frame on.
func delays(sent []int64, synced [][]int64, from int) (ms []float64) {
	for _, stamps := range synced {
		for i := from; i < len(sent); i++ {
			ms = append(ms, float64(stamps[i]-sent[i])/1e6)
		}
	}
	return ms
}

func smallFrames(t *harness.Trial) (harness.Values, error) {
	w := wall{Replicas: 4, Group: true, Commits: 180, Size: 256}
	if t.Quick {
		w.Commits = 2 * lastCalm
	}
	sent, synced, err := w.frames(t, nil)
	if err != nil {
		return nil, err
	}
	ms := delays(sent.Called, synced, 0)
	return harness.Values{"median": harness.Quantile(ms, 0.5), "p99": harness.Quantile(ms, 0.99), "longest": slices.Max(ms)}, nil
}

// A departure is what happens to one replica in the middle of a loop.
type departure func(*harness.Child) error

// run has commits large enough to fill the window: small ones would never wait for anybody.
// A delay counts from when its frame was due, so that it includes a Commit that blocks.
func (depart departure) run(t *harness.Trial) (harness.Values, error) {
	w := wall{Replicas: 4, Group: true, Commits: lastCalm + 90, Size: 1 << 20}
	if t.Quick {
		w.Commits = 2 * lastCalm
	}
	sent, synced, err := w.frames(t, depart)
	if err != nil {
		return nil, err
	}
	return harness.Values{"longest": slices.Max(delays(sent.Due, synced, lastCalm-1))}, nil
}

func (w wall) frame(number int) []byte { return pattern(int64(number)*int64(w.Size), w.Size) }

var frameMaster = harness.NewRole("frame master", func(ctx context.Context, parent *harness.Parent, w wall) error {
	twoPeriods()
	return w.asMaster(ctx, parent, func(master *object.Master, value *scene) error {
		if err := parent.Recv(new(string)); err != nil {
			return err
		}
		var times frameTimes
		for due := time.Now(); value.Number < w.Commits; due = due.Add(frameTime) {
			value.Number++
			value.Data = w.frame(value.Number)
			time.Sleep(time.Until(due))
			times.Due, times.Called = append(times.Due, due.UnixNano()), append(times.Called, now())
			if _, err := master.Commit(ctx); err != nil {
				return err
			}
		}
		return parent.Send(times)
	})
})

var frameReplica = harness.NewRole("frame replica", func(ctx context.Context, parent *harness.Parent, w wall) error {
	twoPeriods()
	var stamps []int64
	return w.asReplica(ctx, parent, func(value *scene, synced int64) error {
		stamps = append(stamps, synced)
		switch {
		case !bytes.Equal(value.Data, w.frame(value.Number)):
			return errWrongBytes
		case value.Number == lastCalm:
			return parent.Send(true)
		case value.Number == w.Commits:
			return parent.Send(stamps)
		}
		return nil
	})
})
