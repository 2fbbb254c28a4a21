// Package reorder puts numbered messages back in order. They may arrive out of order and twice:
// small ones overtake large ones, and paths change.
package reorder

import "container/heap"

// A Buffer holds items until all before them have come. The zero value expects number 1.
type Buffer[T any] struct {
	last         uint64 // of the unbroken run
	ring         []T    // what is left of the run, from first for ready items
	first, ready int

	early *early[T] // nil unless there is a gap
}

// early is the items beyond a gap.
type early[T any] struct {
	items   map[uint64]T
	numbers numbers
}

// Last is the highest number up to which all items have come.
func (b *Buffer[T]) Last() uint64 { return b.last }

// Ready counts the items that Pop can return now.
func (b *Buffer[T]) Ready() int { return b.ready }

// Len counts all that it holds.
func (b *Buffer[T]) Len() int {
	if b.early == nil {
		return b.ready
	}
	return b.ready + len(b.early.items)
}

// Wants reports whether number n is new.
func (b *Buffer[T]) Wants(n uint64) bool {
	if n <= b.last || b.early == nil {
		return n > b.last
	}
	_, held := b.early.items[n]
	return !held
}

// Add takes an item that it wants.
func (b *Buffer[T]) Add(n uint64, item T) {
	if n == b.last+1 {
		b.push(item)
		b.extend()
		return
	}
	if b.early == nil {
		b.early = &early[T]{items: map[uint64]T{}}
	}
	b.early.items[n] = item
	heap.Push(&b.early.numbers, n)
}

// Pop returns the next item. There must be one that is ready.
func (b *Buffer[T]) Pop() T {
	const roomKept = 4096
	var none T
	item := b.ring[b.first]
	b.ring[b.first], b.first = none, (b.first+1)&(len(b.ring)-1)
	if b.ready--; b.ready == 0 && len(b.ring) > roomKept {
		b.ring, b.first = nil, 0
	}
	return item
}

// PopEarly takes out the lowest item beyond the gap. There must be one.
func (b *Buffer[T]) PopEarly() (n uint64, item T) {
	n = heap.Pop(&b.early.numbers).(uint64)
	item = b.early.items[n]
	if delete(b.early.items, n); len(b.early.items) == 0 {
		b.early = nil
	}
	return n, item
}

// SkipTo goes on after number n, and passes the items up to there to drop. None may be ready.
func (b *Buffer[T]) SkipTo(n uint64, drop func(T)) {
	for b.early != nil && b.early.numbers[0] <= n {
		_, item := b.PopEarly()
		drop(item)
	}
	b.last = n
	b.extend()
}

// Clear passes all items to drop. Last stays as it is.
func (b *Buffer[T]) Clear(drop func(T)) {
	for b.ready > 0 {
		drop(b.Pop())
	}
	for b.early != nil {
		_, item := b.PopEarly()
		drop(item)
	}
	*b = Buffer[T]{last: b.last}
}

func (b *Buffer[T]) extend() {
	for b.early != nil && b.early.numbers[0] == b.last+1 {
		_, item := b.PopEarly()
		b.push(item)
	}
}

func (b *Buffer[T]) push(item T) {
	if b.ready == len(b.ring) {
		grown := make([]T, max(2*b.ready, 2))
		copy(grown[copy(grown, b.ring[b.first:]):], b.ring[:b.first])
		b.ring, b.first = grown, 0
	}
	b.ring[(b.first+b.ready)&(len(b.ring)-1)] = item
	b.ready++
	b.last++
}

type numbers []uint64

func (h numbers) Len() int           { return len(h) }
func (h numbers) Less(i, j int) bool { return h[i] < h[j] }
func (h numbers) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *numbers) Push(n any)        { *h = append(*h, n.(uint64)) }

func (h *numbers) Pop() any {
	last := len(*h) - 1
	n := (*h)[last]
	*h = (*h)[:last]
	return n
}
