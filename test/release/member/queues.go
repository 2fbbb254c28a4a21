package main

import (
	"slices"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

type job struct {
	Number int
	Data   []byte
}

const jobsPerTile = 30

func newJob(number int) job {
	return job{number, noise(number, noteSizes[number%len(noteSizes)]/8+1)}
}

func (a *app) queue() {
	jobs := must(queue.New[job](a.node, queue.Name("jobs")))
	var pushed, taken []int
	for number := range tileCount * jobsPerTile {
		check(jobs.Push(a.ctx, newJob(number)))
		pushed = append(pushed, number)
	}
	a.meet()
	check(jobs.Wait(a.ctx))
	_, values, err := barrier.Gather(a.ctx, a.pace, []int{})
	check(err)
	for _, v := range values {
		taken = append(taken, v.Value...)
	}
	slices.Sort(taken)
	equal(taken, pushed)
	a.meet()
	check(jobs.Close())
}

// The first tile quits with a job in hand, which then has to be done a second time.
func (t *tile) queue() {
	if t.index == 0 {
		quitter := must(queue.Map[job](t.ctx, t.node, object.Named("jobs"), queue.Prefetch(0)))
		equal(must(quitter.Next(t.ctx)).Value, newJob(0))
		check(quitter.Close())
	}
	t.meet()
	jobs := must(queue.Map[job](t.ctx, t.node, object.Named("jobs")))
	var taken []int
	for range jobsPerTile {
		item := must(jobs.Next(t.ctx))
		equal(item.Value, newJob(item.Value.Number))
		equal(item.Attempt == 2, item.Value.Number == 0)
		taken = append(taken, item.Value.Number)
		item.Done()
	}
	_, _, err := barrier.Gather(t.ctx, t.pace, taken)
	check(err)
	matches(errorOf(jobs.Pop(t.ctx)), queue.ErrEmpty)
	t.meet()
	matches(errorOf(jobs.Next(t.ctx)), object.ErrMasterGone)
}
