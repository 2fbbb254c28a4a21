package blob

import (
	"cmp"
	"slices"
)

const (
	minGap   = 32   // bytes between two spans that are not worth a second call to the driver
	maxSpans = 4096 // beyond so many, wider gaps are closed too
)

// A span is a range of bytes.
type span struct{ from, to int }

// spans is a set of bytes in bounded memory. It may grow to hold more than was added.
type spans []span

func (s *spans) add(from, to int) {
	if from >= to {
		return
	}
	if *s = append(*s, span{from, to}); len(*s) > 2*maxSpans {
		s.tidy()
	}
}

// tidy leaves at most maxSpans, in order and apart.
func (s *spans) tidy() {
	slices.SortFunc(*s, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	s.join(minGap)
	for gap := 2 * minGap; len(*s) > maxSpans; gap *= 2 {
		s.join(gap)
	}
}

func (s *spans) join(gap int) {
	joined := (*s)[:0]
	for _, next := range *s {
		if last := len(joined) - 1; last >= 0 && next.from-joined[last].to <= gap {
			joined[last].to = max(joined[last].to, next.to)
		} else {
			joined = append(joined, next)
		}
	}
	*s = joined
}
