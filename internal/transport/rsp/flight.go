package rsp

import (
	"math/bits"
	"sort"
	"time"
)

const (
	minFlight, firstFlight = 64 << 10, 512 << 10
	// queueTarget is how much delay the writer may add in a link's or a reader's queue.
	queueTarget = 10 * time.Millisecond
	// standing is how long a reader's delay must stay above that to be a queue, and not
	// just its wait for a processor.
	standing = 60 * time.Millisecond
)

// cost is roughly what a datagram takes of a receive buffer.
func cost(payload int) int64 { return int64(payload) + 800 }

// flight limits the datagrams that the slowest reader has neither received nor seen
// overtaken. The limit follows their delay, so it finds a bottleneck that queues, and
// random loss does not move it.
type flight struct {
	bytes, limit int64
	marks        []mark
	marked       int64 // the sum of their bytes
	last         int64 // the number of the latest

	roundTrip, shortest time.Duration
}

// A mark is a batch in flight.
type mark struct {
	number, bytes int64
	at            time.Duration
	busy          bool // the limit mattered, so the readers answer promptly
}

func (f *flight) init() { f.limit, f.shortest = firstFlight, time.Second }

func (f *flight) full() bool { return f.bytes >= f.limit }

// stride is log2 of the bytes after which a reader is to report.
func (f *flight) stride() byte { return byte(bits.Len64(uint64(f.limit/3)) - 1) }

// mark closes the batch that was added to bytes.
func (f *flight) mark(now time.Duration, number int64) {
	if n := len(f.marks); n == maxSpans {
		f.marks[n-1].number = number
		f.marks[n-1].bytes += f.bytes - f.marked
	} else {
		f.marks = append(f.marks, mark{number, f.bytes - f.marked, now, f.bytes >= f.limit/2})
	}
	f.marked, f.last = f.bytes, number
}

// overflowed follows a loss that looks like congestion: the queue is shorter than the flight.
func (f *flight) overflowed() { f.limit = max(minFlight, f.limit*3/4) }

// prompt reports whether a reader that has just seen that datagram got it without much queueing.
func (f *flight) prompt(now time.Duration, seen int64) bool {
	i := sort.Search(len(f.marks), func(i int) bool { return f.marks[i].number >= seen })
	return i == len(f.marks) || !f.marks[i].busy || now-f.marks[i].at < f.target()
}

func (f *flight) target() time.Duration { return 2*f.shortest + queueTarget }

// land removes the batches up to the datagram seen. buffer is the readers' smallest, and
// late the longest time for which one of them has not been prompt.
func (f *flight) land(now time.Duration, seen, buffer int64, late time.Duration) {
	var latest mark
	var busy int64
	for len(f.marks) > 0 && f.marks[0].number <= seen {
		latest = shift(&f.marks)
		f.bytes -= latest.bytes
		if latest.busy {
			busy += latest.bytes
		}
	}
	f.marked = f.bytes
	if latest.bytes > 0 {
		f.shortest = min(f.shortest, now-latest.at)
	}
	if busy > 0 {
		delay := now - latest.at
		f.roundTrip += (min(delay, time.Second) - f.roundTrip) / 4
		switch {
		case delay < f.target():
			f.limit += busy / 2
		case late < standing/2:
			f.limit += busy / 16
		case late > standing:
			f.limit -= busy / 4
		}
	}
	f.limit = min(max(f.limit, minFlight), max(buffer*3/4, minWindow))
}
