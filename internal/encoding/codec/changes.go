package codec

import (
	"iter"
	"slices"
	"strings"
)

// A ChangeKind says what became of a part of a value.
type ChangeKind uint8

// The kinds. A note without one has come and gone.
const (
	Added ChangeKind = iota + 1
	Modified
	Removed
)

// A Change is object.Change.
type Change struct {
	Kind    ChangeKind
	Pointer any
	Path    string
	Ranges  []Range
}

// A changeLog is the notes of some messages in a row.
type changeLog struct {
	notes  []note
	merged int // how many of them are known not to overlap
}

// add takes one message's notes. l may be nil.
func (l *changeLog) add(notes []note) {
	if l == nil {
		return
	}
	if len(l.notes) == 0 {
		l.merged = len(notes)
	}
	// So that the log follows the size of the value, and not the number of versions.
	if l.notes = append(l.notes, notes...); len(l.notes) > 2*l.merged+1024 {
		l.merge()
	}
}

// ForgetChanges starts the record afresh.
func (r *Replica) ForgetChanges() {
	if l := r.changes; l != nil {
		if clear(l.notes); len(l.notes) < cap(l.notes)/16-1024 {
			l.notes = nil
		}
		l.notes, l.merged = l.notes[:0], 0
	}
}

// Changes gives the sum of what has happened since ForgetChanges. Removals come first, as
// the application may have put something new at the same address.
func (r *Replica) Changes() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		l := r.changes
		if l == nil {
			return
		}
		if l.merged < len(l.notes) {
			l.merge()
		}
		for _, removals := range []bool{true, false} {
			for i := 0; i < len(l.notes); i++ {
				if n := &l.notes[i]; (n.kind == Removed) == removals && !yield(r.change(n)) {
					return
				}
			}
		}
	}
}

func (r *Replica) change(n *note) Change {
	if n.plan == nil {
		return Change{n.kind, r.plan.pointerTo(r.value), n.path, n.ranges}
	}
	c := Change{n.kind, n.plan.pointerTo(n.address), n.path, n.ranges}
	if c.Path != "" { // in a graph only pointees come and go
		c.Kind = Modified
	}
	return c
}

// Another master may give a number to another pointee, so that alone does not tell them apart.
type noteKey struct {
	owner
	path string
}

// merge leaves one note for each place, and none inside a place that has one.
func (l *changeLog) merge() {
	places := make(map[noteKey]int, len(l.notes))
	merged := l.notes[:0]
	for _, n := range l.notes {
		if i, ok := places[noteKey{n.owner, n.path}]; ok {
			merged[i].follow(n)
		} else {
			places[noteKey{n.owner, n.path}], merged = len(merged), append(merged, n)
		}
	}
	merged = slices.DeleteFunc(merged, func(n note) bool {
		for path := n.path; path != ""; {
			path = path[:max(strings.LastIndexByte(path, '.'), 0)]
			if _, ok := places[noteKey{n.owner, path}]; ok {
				return true
			}
		}
		return n.kind == 0
	})
	for i := range merged {
		merged[i].ranges = joinRanges(merged[i].ranges, merged[i].length)
	}
	clear(l.notes[len(merged):])
	l.notes, l.merged = merged, len(merged)
}

// follow adds a later note of the same place.
func (n *note) follow(later note) {
	switch existed := n.kind == Modified || n.kind == Removed; {
	case later.kind == Removed && existed:
		n.kind, n.ranges = Removed, nil
	case later.kind == Removed:
		n.kind = 0
	case !existed:
		n.kind = Added
	case n.ranges == nil || later.ranges == nil:
		n.kind, n.ranges = Modified, nil
	default:
		n.ranges, n.length = append(n.ranges, later.ranges...), later.length
	}
}
