package main

// #include "private.h"
import "C"

import "sync"

// handles has what C knows by a number. No number is used twice, so a stale one finds nothing.
var handles = struct {
	sync.RWMutex
	byID map[C.uint64_t]any
	last C.uint64_t
}{byID: map[C.uint64_t]any{}}

// A resource is what a handle stands for.
type resource interface {
	kind() string // also of a nil pointer
	close() error
}

func newHandle(r resource) C.uint64_t {
	handles.Lock()
	defer handles.Unlock()
	handles.last++
	handles.byID[handles.last] = r
	return handles.last
}

func find[R resource](id C.uint64_t) R {
	handles.RLock()
	defer handles.RUnlock()
	return findLocked[R](id)
}

func findLocked[R resource](id C.uint64_t) R {
	found := handles.byID[id]
	r, ok := found.(R)
	switch {
	case ok:
	case id == 0:
		refuse(errBadHandle, "the %s is the null handle", r.kind())
	case found == nil:
		refuse(errBadHandle, "the %s was closed, or never made", r.kind())
	default:
		refuse(errBadHandle, "got that of a %s, want that of a %s", found.(resource).kind(), r.kind())
	}
	return r
}

// take is find for the last use of a handle.
func take[R resource](id C.uint64_t) R {
	handles.Lock()
	defer handles.Unlock()
	r := findLocked[R](id)
	delete(handles.byID, id)
	return r
}

func closeHandle[R resource](id C.uint64_t) C.collage_status {
	return export(func() error { return take[R](id).close() })
}
