package object

import (
	"iter"
	"strconv"
	"unsafe"

	"github.com/collage/collage/internal/encoding/codec"
)

// A Change is one thing that a Map or Sync did to a replica's value.
type Change struct {
	// Kind says what happened. In a [Graph], Added and Removed are about the whole value that Pointer points to. Every
	// change inside that value is Modified, even one that adds or removes a key or an element.
	Kind ChangeKind
	// Pointer is, in a Graph, the pointer whose value was added, modified or removed. Otherwise it is the pointer that
	// was given to Map.
	Pointer any
	// Path leads from Pointer to the part that has changed, in the form that [Only] takes. It is empty for the whole
	// value.
	Path string
	// Ranges lists, in order, the elements that were written in a slice or array of numbers or plain structs. It is
	// empty if the slice has only become shorter. If it is nil, treat everything at Path as new.
	Ranges []Range
}

// A Range is the elements from From up to, but not including, To.
type Range struct{ From, To int }

// A ChangeKind says what became of a part of a value.
type ChangeKind uint8

// The kinds of a [Change].
const (
	Added    = ChangeKind(codec.Added)
	Modified = ChangeKind(codec.Modified)
	Removed  = ChangeKind(codec.Removed)
)

// String is "added", "modified" or "removed".
func (k ChangeKind) String() string {
	switch k {
	case Added:
		return "added"
	case Modified:
		return "modified"
	case Removed:
		return "removed"
	default:
		return "kind " + strconv.Itoa(int(k))
	}
}

// Changes gives what the last Map or Sync did to the value, over all the versions that it crossed,
// if the replica was mapped with [TrackChanges]. Removals come first. No change lies inside another,
// and what came and went within the Sync is left out. After Map, the value is Added, and so is each
// pointee of a Graph.
//
// A Sync that fails may have applied versions. If Changes is not called after it, they count towards the next.
// Like the value, Changes must not be used during a Sync.
func (r *Replica) Changes() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		r.target.unread.Store(false)
		for c := range r.target.filler.Changes() {
			ranges := *(*[]Range)(unsafe.Pointer(&c.Ranges))
			if !yield(Change{ChangeKind(c.Kind), c.Pointer, c.Path, ranges}) {
				return
			}
		}
	}
}

var _ = Range(codec.Range{}) // the two are alike, as Changes takes for granted
