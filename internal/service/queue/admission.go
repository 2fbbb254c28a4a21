package queue

import (
	"container/heap"

	"github.com/collage/collage/internal/wait"
)

// A batch is the items of one Push.
type batch struct {
	items    [][]byte
	cost     int64
	admitted bool
	decided  wait.Cond

	place place[batch]
	index int // in the heap
}

// An admission holds the batches that do not fit the backlog yet, and finds one that does without a search.
// A small one may pass a large one, as the items that the large one waits for may not be done before it has.
type admission struct {
	limit  int64
	byAge  chain[batch]
	byCost batches
}

// fits lets a batch that is larger than the limit go alone.
func (q *admission) fits(b *batch, backlog int64) bool {
	return b.cost == 0 || backlog == 0 || b.cost <= q.limit-backlog
}

func (q *admission) add(b *batch) {
	q.byAge.add(&b.place, b)
	heap.Push(&q.byCost, b)
}

func (q *admission) remove(b *batch) {
	q.byAge.remove(&b.place)
	heap.Remove(&q.byCost, b.index)
}

// next is the oldest batch if that fits, else the smallest if that does, else nil.
func (q *admission) next(backlog int64) *batch {
	switch oldest := q.byAge.front(); {
	case oldest == nil || q.fits(oldest, backlog):
		return oldest
	case q.fits(q.byCost[0], backlog):
		return q.byCost[0]
	default:
		return nil
	}
}

type batches []*batch

func (h batches) Len() int           { return len(h) }
func (h batches) Less(i, j int) bool { return h[i].cost < h[j].cost }

func (h batches) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *batches) Push(b any) {
	b.(*batch).index = len(*h)
	*h = append(*h, b.(*batch))
}

func (h *batches) Pop() any {
	last := len(*h) - 1
	b := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return b
}
