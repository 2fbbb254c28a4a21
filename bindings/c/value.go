package main

// #include "private.h"
import "C"

import (
	"sync"

	"github.com/collage/collage/internal/encoding/untyped"
)

// A value is shared by its handle, the object that it serves, and any number of threads.
type value struct {
	untyped.Value

	mu       sync.Mutex // is never held during a wait
	reserved bool       // a call that may wait uses the value, without mu
	owner    resource   // the master or replica
	readOnly bool
	closed   bool
	views    views
}

func (*value) kind() string { return "value" }

func (v *value) close() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closed = true
	v.views.release()
	return nil
}

// An access is what a call does to a value.
type access int

const (
	reading     access = iota
	editing            // the program changes a part
	syncing            // its own object changes it
	replacing          // it gets another content
	registering        // it is given to a master
)

func (v *value) allow(a access) {
	switch {
	case v.reserved:
		refuse(errBusy, "another thread commits, syncs, fills or sends the value")
	case a == editing && v.readOnly:
		refuse(errInvalid, "the value is that of a replica, which is not writable")
	case a >= replacing && v.owner != nil:
		refuse(errBusy, "the value is that of a %s, which is still open", v.owner.kind())
	}
}

// use runs f, which does not wait. What C was given before an edit lasts until f has returned, as it may be f's argument.
func (v *value) use(a access, f func() error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.allow(a)
	err := f()
	if a != reading && err == nil || v.closed {
		v.views.release()
	}
	return err
}

// reserve keeps other threads away until the function that it returns is called.
func (v *value) reserve(a access) (done func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.allow(a)
	v.reserved = true
	return func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.reserved = false; a == syncing || a == replacing {
			v.views.release()
			v.Changed()
		}
	}
}

// pass gives the value to another owner, if it still has this one. Either may be nil.
func (v *value) pass(from, to resource, readOnly bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.owner == from {
		v.owner, v.readOnly = to, readOnly
	}
}

// optionalValue gives the null handle a value of its own.
func optionalValue(h C.collage_value) *value {
	if h.id == 0 {
		return new(value)
	}
	return find[*value](h.id)
}

//export collage_value_new
func collage_value_new(out *C.collage_value) C.collage_status {
	return export(func() error {
		need(out, "value")
		out.id = newHandle(new(value))
		return nil
	})
}

//export collage_value_close
func collage_value_close(h C.collage_value) C.collage_status { return closeHandle[*value](h.id) }
