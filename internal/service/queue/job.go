package queue

import "slices"

// A job is an item as its master keeps it.
type job struct {
	order   uint64
	attempt int
	data    []byte
}

// cost is what an item counts against Limits.Backlog, its bookkeeping included.
func cost(data []byte) int64 { return int64(len(data)) + 64 }

// jobs is a heap in the order of pushing, which puts what comes back ahead of the rest.
type jobs []*job

func (h jobs) Len() int           { return len(h) }
func (h jobs) Less(i, j int) bool { return h[i].order < h[j].order }
func (h jobs) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *jobs) Push(j any)        { *h = append(*h, j.(*job)) }

func (h *jobs) Pop() any {
	last := len(*h) - 1
	j := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return j
}
