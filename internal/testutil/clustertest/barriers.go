package clustertest

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

// wall returns three nodes, each with a participant in a barrier. The first is the master.
func (c *cluster) wall(opts ...barrier.Option) ([]*co.Node, []*barrier.Barrier) {
	c.Helper()
	app := c.start()
	master, err := barrier.New(app, 3, opts...)
	c.must(err)
	nodes, swaps := []*co.Node{app, c.start(app), c.start(app)}, []*barrier.Barrier{master}
	for _, n := range nodes[1:] {
		b, err := barrier.Map(c.ctx, n, master.Ref())
		c.must(err)
		swaps = append(swaps, b)
	}
	return nodes, swaps
}

// round has all enter, and checks that they left the expected round together.
func (c *cluster) round(number uint64, swaps []*barrier.Barrier, dropped ...co.ID) {
	c.Helper()
	c.together(len(swaps), func(i int) error {
		r, err := swaps[i].Enter(c.ctx)
		if err == nil && (r.Number != number || r.Entered != len(swaps) || !slices.Equal(r.Dropped, dropped)) {
			return fmt.Errorf("got %+v, want round %d of %d, without %v", r, number, len(swaps), dropped)
		}
		return err
	})
}

func frameLoop(c *cluster) {
	const frames = 30
	nodes, swaps := c.wall()
	states := make([]state, frames+1)
	for i := range states {
		states[i] = state{i, noise(100+i, i)}
	}
	frame := states[0]
	master, err := object.Register(nodes[0], &frame)
	c.must(err)
	tiles := []*follower{1: c.follow(nodes[1], master.Ref()), 2: c.follow(nodes[2], master.Ref())}

	var entries atomic.Int64
	c.together(len(nodes), func(i int) error {
		for n := 1; n <= frames; n++ {
			entries.Add(1)
			r, err := swaps[i].Enter(c.ctx)
			if err != nil {
				return err
			}
			if in := entries.Load(); r.Number != uint64(n) || in < int64(n*len(nodes)) {
				return fmt.Errorf("frame %d: left round %d after %d entries in all", n, r.Number, in)
			}
			if i == 0 {
				frame = states[n]
				_, err = master.Commit(c.ctx)
			} else {
				err = tiles[i].sees(c.ctx, states[n-1:n+1])
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// during has the participants enter while a node closes. Each must fail with want.
func (c *cluster) during(leaver *co.Node, swaps []*barrier.Barrier, want error) {
	c.Helper()
	c.together(len(swaps)+1, func(i int) error {
		if i == len(swaps) {
			return leaver.Close()
		}
		if r, err := swaps[i].Enter(c.ctx); !errors.Is(err, want) {
			return errors.Join(fmt.Errorf("want %w, got round %d and", want, r.Number), err)
		}
		return nil
	})
}

func leavingBreaks(c *cluster) {
	nodes, swaps := c.wall()
	c.round(1, swaps)
	c.during(nodes[2], swaps[:2], barrier.ErrBroken)

	var err error
	swaps[2], err = barrier.Map(c.ctx, c.start(nodes[0]), swaps[0].Ref())
	c.must(err)
	c.round(2, swaps)
}

func elasticRound(c *cluster) {
	nodes, swaps := c.wall(barrier.Elastic(2 * patience))
	c.round(1, swaps)
	c.must(nodes[2].Close())
	c.round(2, swaps[:2], nodes[2].ID())
	c.round(3, swaps[:2])
}

func masterGone(c *cluster) {
	nodes, swaps := c.wall()
	states := []state{{Step: 0}, {Step: 1}}
	master, commit := c.publish(nodes[0], states)
	f := c.follow(nodes[1], master.Ref())
	c.round(1, swaps)
	c.must(commit())
	c.during(nodes[0], swaps[1:], object.ErrMasterGone)

	c.must(f.sees(c.ctx, states))
	_, err := f.Sync(c.ctx, object.Next)
	c.fails(err, object.ErrMasterGone)
}
