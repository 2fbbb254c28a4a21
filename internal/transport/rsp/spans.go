package rsp

import (
	"slices"
	"sort"
)

// maxSpans bounds the gaps of a stream and the repairs of a writer.
const maxSpans = 8192

// A span is the bytes of a stream from one position up to another. Positions count from
// where this member began with the stream, so unlike offsets on the wire they never wrap.
type span struct{ from, to int64 }

// spans is a sorted set of spans that do not overlap.
type spans []span

// after returns the index of the first span that ends after at.
func (s spans) after(at int64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].to > at })
}

func (s *spans) add(n span) {
	i := s.after(n.from - 1)
	j := i
	for ; j < len(*s) && (*s)[j].from <= n.to; j++ {
		n = span{min(n.from, (*s)[j].from), max(n.to, (*s)[j].to)}
	}
	*s = slices.Replace(*s, i, j, n)
}

func (s *spans) remove(n span) {
	i := s.after(n.from)
	j := i
	for j < len(*s) && (*s)[j].from < n.to {
		j++
	}
	if i == j || n.from >= n.to {
		return
	}
	kept := make([]span, 0, 2)
	if from := (*s)[i].from; from < n.from {
		kept = append(kept, span{from, n.from})
	}
	if to := (*s)[j-1].to; to > n.to {
		kept = append(kept, span{n.to, to})
	}
	*s = slices.Replace(*s, i, j, kept...)
}

func (s spans) covers(other spans) bool {
	for _, n := range other {
		if i := s.after(n.from); i == len(s) || s[i].from > n.from || s[i].to < n.to {
			return false
		}
	}
	return true
}
