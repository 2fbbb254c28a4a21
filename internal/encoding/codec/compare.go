package codec

import "github.com/collage/collage/internal/encoding/buffer"

// SameValue reports whether b is the same value as a, which is valid or empty. The order of keys doesn't count.
func SameValue(a, b []byte) bool {
	if buffer.Equal(a, b) {
		return true
	}
	if len(a) == 0 || validateAll(b, MaxDepth) != nil {
		return false
	}
	out := buffer.Get(0)
	defer out.Release()
	e := newEncoder(out)
	defer e.release()
	return !e.compare(a, b)
}

// compare appends the difference between two encoded values. If it reports no change, the caller
// takes back whatever was appended.
func (e *encoder) compare(was, now []byte) (changed bool) {
	if buffer.Equal(was, now) {
		return false
	}
	a, b := reader{was}, reader{now}
	oldName, _ := a.tag()
	name, _ := b.tag()
	switch old, t := a.next(), b.next(); {
	case old.kind != t.kind, string(oldName) != string(name):
	case t.kind == wireMap:
		return e.compareEntries(a, b, int(old.n), int(t.n))
	case t.kind == wireArray:
		return e.compareItems(a, b, int(old.n), int(t.n))
	case t.hasBytes():
		oldDesc, oldData, _ := splitRaw(old.kind, a.b)
		desc, data, isRaw := splitRaw(t.kind, b.b)
		if !isRaw || desc != oldDesc {
			break
		}
		if s, err := parseShape(bytesOf(desc)); err == nil && len(data)%s.size == 0 && len(oldData)%s.size == 0 {
			return e.diffPacked(desc, s.size, data, oldData)
		}
	}
	e.verbatim(replacePrefix)
	e.bytes(now)
	return true
}

func (e *encoder) compareEntries(a, b reader, had, n int) (changed bool) {
	list := pairList{start: e.open(opEntries)}
	pair := func(key, was, now []byte) {
		keyStart := len(e.B)
		e.bytes(key)
		e.pair(&list, keyStart, e.compare(was, now))
	}
	for ; had > 0 && n > 0; had, n = had-1, n-1 { // while the keys come in the same order
		restOfA, restOfB := a, b
		key := restOfB.skip()
		if string(restOfA.skip()) != string(key) {
			break
		}
		pair(key, restOfA.skip(), restOfB.skip())
		a, b = restOfA, restOfB
	}
	old := make(map[string][]byte, had)
	for r, i := a, 0; i < had; i++ {
		key := view(r.skip())
		old[key] = r.skip()
	}
	for range n {
		key, now := b.skip(), b.skip()
		if was, ok := old[view(key)]; ok {
			delete(old, view(key))
			pair(key, was, now)
			continue
		}
		e.bytes(key)
		e.verbatim(replacePrefix)
		e.bytes(now)
		list.pairs++
	}
	for range had {
		if key, _ := a.skip(), a.skip(); old[view(key)] != nil {
			e.bytes(key)
			e.null()
			list.pairs++
		}
	}
	return e.closeEntries(list)
}

func (e *encoder) compareItems(a, b reader, had, n int) (changed bool) {
	list := pairList{start: e.open(opItems)}
	e.length(n)
	for i := range n {
		keyStart := len(e.B)
		if e.length(i); i < had {
			e.pair(&list, keyStart, e.compare(a.skip(), b.skip()))
			continue
		}
		e.verbatim(replacePrefix)
		e.bytes(b.skip())
		list.pairs++
	}
	e.close(list.start, operands[opItems]+2*list.pairs)
	return list.pairs > 0 || n != had
}
