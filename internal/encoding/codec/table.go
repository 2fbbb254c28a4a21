package codec

import (
	"slices"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// A table is the shadow of a map or group.
type table struct {
	entries []tableEntry
	items   slice            // the shadow of each entry's element
	index   map[string]int32 // if there are too many entries to search
	pass    uint32           // counts the comparisons
}

type tableEntry struct {
	key  string
	next int32  // the entry that followed it in the last comparison
	pass uint32 // the last comparison that found the key in the value
}

const maxUnindexed = 8

// find returns the position of a key, or -1.
func (t *table) find(key string) int {
	if t.index == nil {
		return slices.IndexFunc(t.entries, func(e tableEntry) bool { return e.key == key })
	}
	if i, ok := t.index[key]; ok {
		return int(i)
	}
	return -1
}

// findAfter is find for the key that follows entry last, or -1. Go iterates over a map in nearly the
// same order each time, from a random start, so a guess spares most lookups.
func (t *table) findAfter(last int, key string) int {
	if last < 0 {
		return t.find(key)
	}
	guess := &t.entries[last].next
	if int(*guess) < len(t.entries) && t.entries[*guess].key == key {
		return int(*guess)
	}
	i := t.find(key)
	if i >= 0 {
		*guess = int32(i)
	}
	return i
}

// add appends a key, and returns the zero shadow of its element. p is the table's own plan.
func (t *table) add(p *Plan, key string) unsafe.Pointer {
	i := len(t.entries)
	t.entries = append(buffer.Reserve(t.entries, 1), tableEntry{key: key, next: int32(i + 1), pass: t.pass})
	t.items = p.resized(t.items, i+1)
	if t.index != nil {
		t.index[key] = int32(i)
	} else {
		t.reindex()
	}
	return p.index(t.items.data, i)
}

func (t *table) reindex() {
	if t.index = nil; len(t.entries) > maxUnindexed {
		t.index = make(map[string]int32, cap(t.entries))
		for i := range t.entries {
			t.index[t.entries[i].key] = int32(i)
		}
	}
}

// update removes the entries at some positions, and adds those of another table, which may be nil.
func (t *table) update(p *Plan, gone []int, added *table) {
	slices.Sort(gone)
	for _, i := range slices.Backward(gone) {
		last := len(t.entries) - 1
		if t.index != nil {
			t.index[t.entries[last].key] = int32(i)
			delete(t.index, t.entries[i].key)
		}
		p.elem.assign(p.index(t.items.data, i), p.index(t.items.data, last))
		t.entries[i] = t.entries[last]
		t.entries[last], t.entries, t.items = tableEntry{}, t.entries[:last], p.resized(t.items, last)
	}
	for i := 0; added != nil && i < len(added.entries); i++ {
		p.elem.assign(t.add(p, added.entries[i].key), p.index(added.items.data, i))
	}
	if wasteful(len(t.entries), cap(t.entries), int(unsafe.Sizeof(tableEntry{}))) {
		t.entries = buffer.Clone(t.entries)
		t.reindex()
	}
}
