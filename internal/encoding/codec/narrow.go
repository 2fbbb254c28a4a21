package codec

import (
	"slices"

	"github.com/collage/collage/internal/encoding/buffer"
)

// NarrowValue appends a snapshot of a map with only the entries of the given names.
// Nil counts as a map, and stays nil. On an error it appends nothing.
func NarrowValue(out *buffer.Buffer, snapshot []byte, names []string) error {
	if err := validateAll(snapshot, MaxDepth); err != nil {
		return err
	}
	return narrowValue(writer{out}, "", reader{snapshot}, names)
}

// NarrowDiff appends the difference that leads from one narrowed snapshot to the next,
// which may change nothing. On an error it appends nothing.
func NarrowDiff(out *buffer.Buffer, delta []byte, names []string) error {
	if err := validateAll(delta, MaxDepth+1); err != nil {
		return err
	}
	w, r := writer{out}, reader{delta}
	op, pairs, err := r.operation()
	switch {
	case err != nil:
		return err
	case op == opReplace:
		return narrowValue(w, replacePrefix, r, names)
	case op != opEntries:
		return misfit("got an array, want a group")
	}
	kept := r.entriesNamed(pairs, names)
	w.head(wireArray, 1+2*len(kept))
	w.length(opEntries)
	w.join(kept)
	return nil
}

func narrowValue(w writer, prefix string, r reader, names []string) error {
	switch t := r.next(); t.kind {
	case wireNil:
		w.verbatim(prefix)
		w.null()
	case wireMap:
		kept := r.entriesNamed(int(t.n), names)
		w.verbatim(prefix)
		w.head(wireMap, len(kept))
		w.join(kept)
	default:
		return misfit("got %v, want a group", t.kind)
	}
	return nil
}

// entriesNamed reads n pairs, and returns the encodings of those whose key is one of names.
func (r *reader) entriesNamed(n int, names []string) (kept [][]byte) {
	if !slices.IsSorted(names) { // they come from a peer
		names = slices.Sorted(slices.Values(names))
	}
	for range n {
		start := r.b
		name, isName := r.str()
		r.skip()
		if _, found := slices.BinarySearch(names, view(name)); found && isName {
			kept = append(kept, start[:len(start)-len(r.b)])
		}
	}
	return kept
}

func (w writer) join(pieces [][]byte) {
	size := 0
	for _, p := range pieces {
		size += len(p)
	}
	w.Grow(size)
	for _, p := range pieces {
		w.bytes(p)
	}
}
