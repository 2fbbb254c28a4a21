package codec

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/collage/collage/internal/encoding/buffer"
)

const (
	smallRaw  = 128      // a raw value up to this size is sent whole
	grain     = 32       // an unchanged stretch of this size ends a range
	block     = 4 << 10  // unchanged bytes are passed at this pace
	maxStride = 64 << 10 // changed bytes are passed at up to this pace
	spanCost  = 10       // bytes for a range's offset and length
)

// A Range is the elements, or the bytes, from From up to, but not including, To.
type Range struct{ From, To int }

// joinRanges orders and joins ranges in place, and cuts them to a length.
func joinRanges(ranges []Range, length int) []Range {
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.From, b.From) })
	joined := ranges[:0]
	for _, r := range ranges {
		r.To = min(r.To, length)
		switch last := len(joined) - 1; {
		case r.From >= r.To:
		case last >= 0 && r.From <= joined[last].To:
			joined[last].To = max(joined[last].To, r.To)
		default:
			joined = append(joined, r)
		}
	}
	return joined
}

// diffPacked compares two runs of elements of unit bytes each. It leaves what it has written in e.spans.
func (e *encoder) diffPacked(desc string, unit int, now, old []byte) (changed bool) {
	if len(now) <= smallRaw {
		if bytes.Equal(now, old) {
			return false
		}
		e.replaceRaw(desc, now)
		return true
	}
	common := min(len(now), len(old)) / unit * unit
	spans := findSpans(e.spans[:0], now, old, Range{0, common}, unit)
	if len(now) > common {
		spans = addSpan(spans, Range{common, len(now)})
	}
	e.spans = spans
	if len(spans) == 0 && len(now) == len(old) {
		return false
	}
	e.writeSpans(desc, now, spans)
	return true
}

func (e *encoder) replaceRaw(desc string, data []byte) {
	e.spans = append(e.spans[:0], Range{0, len(data)})
	e.verbatim(replacePrefix)
	e.rawHead(desc, len(data))
	e.B = buffer.Append(e.B, data)
}

// addRange writes one pair of an offset and bytes.
func (e *encoder) addRange(list *pairList, offset int, data []byte) {
	e.length(offset)
	e.head(wireBinary, len(data))
	e.bytes(data)
	list.pairs++
}

func (e *encoder) writeSpans(desc string, now []byte, spans []Range) {
	size := 0
	for _, s := range spans {
		size += spanCost + s.To - s.From
	}
	if size >= len(now) {
		e.replaceRaw(desc, now)
		return
	}
	e.reserve(3*maxHead + len(desc) + size)
	b := append(appendHead(e.B, wireArray, 3+2*len(spans)), opRanges)
	b = appendUint(append(b, desc...), uint64(len(now)))
	for _, s := range spans {
		b = appendHead(appendUint(b, uint64(s.From)), wireBinary, s.To-s.From)
		b = buffer.Append(b, now[s.From:s.To])
	}
	e.B = b
}

// findSpans appends the changed ranges inside a window, widened to whole elements.
func findSpans(spans []Range, now, old []byte, window Range, unit int) []Range {
	now, old = now[:window.To], old[:window.To]
	for pos := window.From; ; {
		from := firstChange(now, old, pos)
		if from == len(now) {
			return spans
		}
		to := endOfChange(now, old, from)
		pos = (to + unit - 1) / unit * unit
		spans = addSpan(spans, Range{from / unit * unit, pos})
	}
}

func addSpan(spans []Range, s Range) []Range {
	if last := len(spans) - 1; last >= 0 && s.From-spans[last].To <= spanCost {
		spans[last].To = s.To
		return spans
	}
	if len(spans) == cap(spans) {
		spans = buffer.Reserve(spans, 1)
	}
	return append(spans, s)
}

// firstChange returns the first position from pos on where a and b differ, or their length.
func firstChange(a, b []byte, pos int) int {
	for _, step := range [...]int{block, 8 * grain, grain} {
		for len(a)-pos >= step && bytes.Equal(a[pos:pos+step], b[pos:pos+step]) {
			pos += step
		}
	}
	for pos < len(a) && a[pos] == b[pos] {
		pos++
	}
	return pos
}

// endOfChange returns the end of the change that starts at from. The longer it gets, the more
// thinly it is sampled: sending a few unchanged bytes is cheaper than reading both copies whole.
func endOfChange(a, b []byte, from int) int {
	end := from + 1
	for end < len(a) {
		if end-from >= block {
			// An odd number of grains keeps the samples out of step with regular edits.
			far := end + (min((end-from)/4, maxStride)/grain|1)*grain
			if far <= len(a) && !bytes.Equal(a[far-grain:far], b[far-grain:far]) {
				end = far
				continue
			}
		}
		next := min(end+grain, len(a))
		if bytes.Equal(a[end:next], b[end:next]) {
			break
		}
		end = next
	}
	for a[end-1] == b[end-1] {
		end--
	}
	return end
}
