package codec

import (
	"cmp"
	"maps"
	"slices"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// DiffOnly is Diff for some parts of *v, at a cost that follows their size.
//
// It goes beyond them only where a difference has nothing to build on: what is new, or was or
// has become nil, is taken whole, and a ranged slice brings its length and all that it has gained.
func (s *Shadow) DiffOnly(out *buffer.Buffer, v unsafe.Pointer, parts []Part) (changed bool, err error) {
	var all *scope
	for _, part := range parts {
		one, err := part.scope(place{s.plan, v, &s.root})
		switch {
		case err != nil:
			return false, err
		case all == nil:
			all = one
		default:
			all.merge(one)
		}
	}
	if all == nil {
		return false, nil
	}
	start := len(out.B)
	e := newEncoder(out)
	changed, err = e.diffScope(all)
	e.release()
	if err != nil || !changed {
		out.B = out.B[:start]
		return false, s.plan.blame(err)
	}
	return true, nil
}

// diffScope is diff for a scope. Only a whole one may be missing from the value or the shadow.
func (e *encoder) diffScope(s *scope) (changed bool, err error) {
	switch {
	case s.v == nil, s.whole && s.field != nil && s.field.omitEmpty && s.plan.isZero(s.v):
		e.null()
		return s.old != nil, nil
	case s.old == nil:
		return true, e.replace(s.plan, s.v)
	case s.whole:
		return e.diff(s.plan, s.v, s.old)
	case s.plan.raw != nil:
		return e.diffRawRanges(s.plan, s.plan.items(s.v), s.old.data, s.ranges)
	}
	if err := e.enter(s.plan, s.v); err != nil {
		return false, err
	}
	if s.children != nil {
		changed, err = e.diffChildren(s.children)
	} else {
		items := s.plan.items(s.v)
		changed, err = e.diffItems(s.plan, items, s.old.items, windows(s.ranges, len(s.old.items), items.len)...)
	}
	if err == nil {
		e.leave(s.plan)
	}
	return changed, err
}

func (e *encoder) diffChildren(children map[string]*scope) (bool, error) {
	list := pairList{start: e.open(opEntries)}
	for _, key := range slices.Sorted(maps.Keys(children)) {
		child, keyStart := children[key], len(e.B)
		e.verbatim(key)
		switch changed, err := e.diffScope(child); {
		case err != nil && child.field != nil:
			return false, atField(err, child.field)
		case err != nil:
			return false, atKey(err, []byte(key))
		case changed:
			list.pairs++
		default:
			e.B = e.B[:keyStart]
		}
	}
	e.close(list.start, 1+2*list.pairs)
	return list.pairs > 0, nil
}

// windows orders and joins ranges of elements. What a slice has gained comes last, on its own.
func windows(ranges []span, oldLen, newLen int) []span {
	slices.SortFunc(ranges, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var joined []span
	for _, r := range ranges {
		r.to = min(r.to, oldLen)
		switch last := len(joined) - 1; {
		case r.from >= r.to:
		case last >= 0 && r.from <= joined[last].to:
			joined[last].to = max(joined[last].to, r.to)
		default:
			joined = append(joined, r)
		}
	}
	if newLen > oldLen {
		joined = append(joined, span{oldLen, newLen})
	}
	return joined
}

func (e *encoder) diffRawRanges(p *Plan, s slice, old []byte, ranges []span) (bool, error) {
	l := p.raw
	if err := l.checkLength(s.len); err != nil {
		return false, err
	}
	list := pairList{start: e.open(opRanges)}
	e.verbatim(l.desc)
	e.length(s.len * l.size)
	packed := buffer.Get(0)
	defer packed.Release()
	for _, w := range windows(ranges, len(old)/l.size, s.len) {
		first, n, offset := p.index(s.data, w.from), w.to-w.from, w.from*l.size
		now := bytesAt(first, n*l.stride)
		if !l.dense {
			packed.Grow(n * l.size)
			now = l.pack(packed.B, first, n)
		}
		if offset < len(old) {
			e.spans = findSpans(e.spans[:0], now, old[offset:], span{0, len(now)}, l.size)
		} else {
			e.spans = append(e.spans[:0], span{0, len(now)})
		}
		for _, changed := range e.spans {
			e.addRange(&list, offset+changed.from, now[changed.from:changed.to])
		}
	}
	e.close(list.start, 3+2*list.pairs)
	return list.pairs > 0 || s.len*l.size != len(old), nil
}
