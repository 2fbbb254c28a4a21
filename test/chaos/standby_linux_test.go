package chaos_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co/elect"
	"github.com/collage/collage/object"
)

// resignEvery is the mean number of frames after which a leader hands over.
const resignEvery = 150

// A candidate is an application of a wall with failover, from when it stands by until it is superseded.
type candidate struct {
	*worker
	value           world
	replica         *object.Replica
	master          *object.Master
	strict, elastic *barrier.Barrier
}

func (w *worker) leadInTurn(ctx context.Context, election *elect.Election) {
	for random := w.random("lead"); ctx.Err() == nil; {
		c := &candidate{worker: w}
		if term := c.standBy(ctx, election); term != nil {
			if c.takeOver(ctx, term.Epoch(), random) == nil {
				c.lead(ctx, term, random)
			}
			_ = w.call(ctx, "resign", callLimit, term.Resign)
		}
		c.closeAll()
	}
}

func (c *candidate) closeAll() {
	for _, b := range []*barrier.Barrier{c.strict, c.elastic} {
		if b != nil {
			c.close("barrier", b.Close)
		}
	}
	if c.replica != nil {
		c.close(scene, c.replica.Close)
	}
	if c.master != nil {
		c.close(scene, c.master.Close)
	}
}

// standBy maps what it can, and syncs until it is elected.
func (c *candidate) standBy(ctx context.Context, election *elect.Election) (term *elect.Term) {
	waiting, stop := context.WithCancel(ctx)
	var loops sync.WaitGroup
	for name, b := range map[string]**barrier.Barrier{strict: &c.strict, elastic: &c.elastic} {
		loops.Go(func() { *b = c.mapBarrier(waiting, name, barrier.Standby()) })
	}
	loops.Go(func() {
		for c.replica = c.mapScene(waiting, &c.value, object.Standby()); waiting.Err() == nil; {
			c.logScene(c.replica, &c.value)
			_ = c.call(waiting, "sync scene", callLimit, func(ctx context.Context) error {
				_, err := c.replica.Sync(ctx, object.Next)
				return err
			})
		}
	})
	for term == nil && ctx.Err() == nil {
		_ = c.call(ctx, "lead", startLimit, func(ctx context.Context) (err error) {
			term, err = election.Lead(ctx)
			return err
		})
	}
	stop()
	loops.Wait()
	return term
}

// takeOver promotes what it has mapped, and makes the rest anew.
func (c *candidate) takeOver(ctx context.Context, epoch uint64, random *rand.Rand) error {
	c.log(event{Kind: leads, Epoch: epoch})
	return c.call(ctx, "take over", startLimit, func(ctx context.Context) (err error) {
		for name, b := range map[string]**barrier.Barrier{strict: &c.strict, elastic: &c.elastic} {
			switch {
			case *b != nil:
				err = (*b).Promote(ctx, epoch)
			case name == strict:
				*b, err = barrier.New(c.node, hosts, barrier.Name(name), barrier.Epoch(epoch))
			default:
				*b, err = barrier.New(c.node, lockHeight, barrier.Name(name), barrier.Epoch(epoch), barrier.Elastic(grace), barrier.StartWithin(2*grace))
			}
			if err != nil {
				return err
			}
		}
		if c.replica != nil {
			c.log(event{Kind: promoted})
			c.master, err = c.replica.Promote(ctx, epoch)
			return err
		}
		c.value = world{Labels: map[string]uint32{}}
		c.value.change(random, c.largest)
		c.log(event{Kind: offer, What: scene, Sum: c.value.sum()})
		c.master, err = object.Register(c.node, &c.value, object.Name(scene), object.Epoch(epoch))
		return err
	}, object.ErrSuperseded)
}

// lead goes on after its term has ended, so that a partition leaves two masters running.
func (c *candidate) lead(ctx context.Context, term *elect.Term, random *rand.Rand) {
	var resigning sync.WaitGroup
	defer resigning.Wait()
	try := func(what string, f func(context.Context) error) (superseded bool) {
		return errors.Is(c.call(ctx, what, callLimit, f, object.ErrSuperseded), object.ErrSuperseded)
	}
	show := func(ctx context.Context) error {
		r, err := c.elastic.Show(ctx, c.master)
		c.logSwap(c.elastic.Ref(), r, c.value.sum())
		return err
	}
	commit := func(ctx context.Context) error {
		_, err := c.master.Commit(ctx)
		if err == nil {
			c.logScene(c.master, &c.value)
		}
		return err
	}
	setHeight := func(ctx context.Context) error {
		if err := c.strict.SetHeight(2 + random.IntN(hosts-1)); err != nil {
			return err
		}
		_, err := c.strict.Commit(ctx)
		return err
	}
	if c.value.Labels == nil {
		c.value.Labels = map[string]uint32{}
	}
	c.logScene(c.master, &c.value)
	for committed := c.master.Version() - 1; pause(ctx, frameTime); {
		if committed != c.master.Version() && try("show", show) { // else the value is ahead of the version
			return
		}
		committed = c.master.Version()
		c.value.change(random, c.largest)
		c.log(event{Kind: offer, What: scene, Sum: c.value.sum()})
		if try("commit scene", commit) || random.IntN(int(heightTime/frameTime)) == 0 && try("commit strict", setHeight) {
			return
		}
		if random.IntN(resignEvery) == 0 && c.resigns {
			resigning.Go(func() { _ = c.call(ctx, "resign", time.Second, term.Resign) })
		}
	}
}
