package main

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/bench/internal/harness"
)

func init() {
	const payload = 119 // MB/s of TCP in a gigabit of 1500-byte packets
	gigabit := []string{"--hosts", "2", "--rate", "1gbit"}
	harness.Register(harness.Row{
		Name:   "overtake/barrier",
		About:  "the slowest two barrier rounds in a row, while a commit of 128 MiB fills 1 Gbit/s",
		Netlab: gigabit,
		Sides:  []harness.Side{{Name: "ours", Run: overtaken{Size: 128 << 20}.runAndGrow}},
		Figures: []harness.Figure{
			{Name: "worst", Unit: "ms", AtMost: 100}, {Name: "growing", Unit: "ms", AtMost: 100}, {Name: "rate", Unit: "MB/s"},
		},
	})
	harness.Register(harness.Row{
		Name:    "overtake/frames",
		About:   "a commit of 50 MB over 1 Gbit/s, between small commits of the same object",
		Netlab:  gigabit,
		Sides:   []harness.Side{{Name: "ours", Run: overtaken{Size: 50e6, Frames: 30}.run}},
		Figures: []harness.Figure{{Name: "rate", Unit: "MB/s", AtLeast: 0.85 * payload}},
	})
}

// overtaken is three large commits from rank 0 to rank 1, who also meet at a barrier all the while.
type overtaken struct {
	Size   int
	Frames int  // small commits before and after each large one
	Grows  bool // the object is empty before each large commit
}

const overtakenCommits = 3

type overtakenResult struct {
	Large []int64 // when each large commit was called, or synced
	Worst time.Duration
}

func (o overtaken) run(t *harness.Trial) (harness.Values, error) {
	if t.Quick {
		o.Size /= 16
	}
	results, err := runRanks[overtakenResult](t, overtakenRole, team{size: 2, netlab: true}, o)
	if err != nil {
		return nil, err
	}
	var rates []float64
	for i, called := range results[0].Large {
		rates = append(rates, megabytesPerSecond(int64(o.Size), results[1].Large[i]-called))
	}
	return harness.Values{
		"worst": float64(max(results[0].Worst, results[1].Worst)) / 1e6,
		"rate":  harness.Quantile(rates, 0.5),
	}, nil
}

// runAndGrow adds the worst pair of rounds beside an object that grows, whose copies all go to fresh memory.
func (o overtaken) runAndGrow(t *harness.Trial) (harness.Values, error) {
	values, err := o.run(t)
	if err != nil {
		return nil, err
	}
	o.Grows = true
	grown, err := o.run(t)
	if err != nil {
		return nil, err
	}
	values["growing"] = grown["worst"]
	return values, nil
}

func (o overtaken) scene() *scene {
	if o.Grows {
		return &scene{}
	}
	return &scene{Data: make([]byte, o.Size)}
}

var overtakenRole = nodeRole("overtaken", func(r rank[overtaken]) *scene { return r.Work.scene() },
	func(ctx context.Context, parent *harness.Parent, r rank[overtaken], m *member, s *scene) error {
		var result overtakenResult
		if err := m.enter(ctx); err != nil {
			return err
		}
		for i := range overtakenCommits {
			content := random(r.Work.Size, byte(i))
			if err := r.Work.frames(ctx, m, s); err != nil {
				return err
			}
			if err := r.Work.load(ctx, m, s, content); err != nil {
				return err
			}
			if err := m.enter(ctx); err != nil {
				return err
			}
			shared := make(chan error, 1)
			go func() {
				at := now()
				err := m.share(ctx)
				if r.Rank > 0 {
					at = now()
				}
				result.Large = append(result.Large, at)
				shared <- err
			}()
			worst, err := roundsUntil(ctx, m, func() bool { return len(shared) > 0 })
			if err = errors.Join(err, <-shared, r.Work.frames(ctx, m, s)); err != nil {
				return err
			}
			if result.Worst = max(result.Worst, worst); !bytes.Equal(s.Data, content) {
				return errWrongBytes
			}
		}
		return parent.Finish(result)
	})

// load gives the master the content of its next commit.
func (o overtaken) load(ctx context.Context, m *member, s *scene, content []byte) error {
	if o.Grows && s.Data != nil {
		s.Data = nil
		if err := m.share(ctx); err != nil {
			return err
		}
	}
	switch {
	case m.master == nil:
	case o.Grows:
		s.Data = content
	default:
		copy(s.Data, content)
	}
	return nil
}

func (o overtaken) frames(ctx context.Context, m *member, s *scene) error {
	for range o.Frames {
		want := s.Number + 1
		if m.master != nil {
			s.Number = want
		}
		if err := errors.Join(m.share(ctx), m.enter(ctx)); err != nil {
			return err
		}
		if s.Number != want {
			return errWrongBytes
		}
	}
	return nil
}

// roundsUntil enters pairs of rounds, a millisecond apart, until all members are done. It returns the longest pair.
func roundsUntil(ctx context.Context, m *member, done func() bool) (worst time.Duration, err error) {
	for {
		start := time.Now()
		if err := m.enter(ctx); err != nil {
			return 0, err
		}
		_, votes, err := barrier.Gather(ctx, m.swap, done())
		m.rounds++
		worst = max(worst, time.Since(start))
		if err != nil || !slices.ContainsFunc(votes, func(v barrier.Value[bool]) bool { return !v.Value }) {
			return worst, err
		}
		time.Sleep(time.Millisecond)
	}
}
