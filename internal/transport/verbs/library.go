// Package verbs calls the parts of libibverbs and librdmacm that a reliable connection
// needs. It loads them at run time, so that a build needs neither cgo nor their headers.
package verbs

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"unsafe"
)

// lib holds the addresses of the C functions, once load has succeeded.
var lib struct {
	errnoLocation, queryDevice, allocPD, deallocPD, regMR, deregMR, statusText,
	createCompChannel, destroyCompChannel, createCQ, destroyCQ, getCQEvent, ackCQEvents,
	createEventChannel, destroyEventChannel, getEvent, ackEvent, eventText,
	createID, destroyID, migrateID, bind, listen, resolveAddr, resolveRoute,
	createQP, destroyQP, connect, accept, reject, disconnect uintptr
}

var load = sync.OnceValue(func() error { return bindAll("libibverbs.so.1", "librdmacm.so.1") })

func bindAll(verbs, manager string) error {
	err := bindLibrary(verbs, map[string]*uintptr{
		"__errno_location":         &lib.errnoLocation,
		"ibv_query_device":         &lib.queryDevice,
		"ibv_alloc_pd":             &lib.allocPD,
		"ibv_dealloc_pd":           &lib.deallocPD,
		"ibv_reg_mr":               &lib.regMR,
		"ibv_dereg_mr":             &lib.deregMR,
		"ibv_wc_status_str":        &lib.statusText,
		"ibv_create_comp_channel":  &lib.createCompChannel,
		"ibv_destroy_comp_channel": &lib.destroyCompChannel,
		"ibv_create_cq":            &lib.createCQ,
		"ibv_destroy_cq":           &lib.destroyCQ,
		"ibv_get_cq_event":         &lib.getCQEvent,
		"ibv_ack_cq_events":        &lib.ackCQEvents,
	})
	if err != nil {
		return err
	}
	return bindLibrary(manager, map[string]*uintptr{
		"rdma_create_event_channel":  &lib.createEventChannel,
		"rdma_destroy_event_channel": &lib.destroyEventChannel,
		"rdma_get_cm_event":          &lib.getEvent,
		"rdma_ack_cm_event":          &lib.ackEvent,
		"rdma_event_str":             &lib.eventText,
		"rdma_create_id":             &lib.createID,
		"rdma_destroy_id":            &lib.destroyID,
		"rdma_migrate_id":            &lib.migrateID,
		"rdma_bind_addr":             &lib.bind,
		"rdma_listen":                &lib.listen,
		"rdma_resolve_addr":          &lib.resolveAddr,
		"rdma_resolve_route":         &lib.resolveRoute,
		"rdma_create_qp":             &lib.createQP,
		"rdma_destroy_qp":            &lib.destroyQP,
		"rdma_connect":               &lib.connect,
		"rdma_accept":                &lib.accept,
		"rdma_reject":                &lib.reject,
		"rdma_disconnect":            &lib.disconnect,
	})
}

// Unsupported is an error that no retry can mend. It matches errors.ErrUnsupported.
type Unsupported string

func (e Unsupported) Error() string { return string(e) }
func (Unsupported) Unwrap() error   { return errors.ErrUnsupported }

// call runs a C function, and returns its result and errno, which belongs to the thread.
//
//go:uintptrescapes
func call(fn uintptr, args ...uintptr) (uintptr, syscall.Errno) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	errno := at[int32](invoke(lib.errnoLocation, nil))
	*errno = 0
	result := invoke(fn, args)
	return result, syscall.Errno(*errno)
}

// do calls a function that returns the int 0, or sets errno.
//
//go:uintptrescapes
func do(name string, fn uintptr, args ...uintptr) error {
	if result, errno := call(fn, args...); int32(result) != 0 {
		return fmt.Errorf("%s: %w", name, errno)
	}
	return nil
}

// create calls a function that returns a pointer, or sets errno.
func create(name string, fn uintptr, args ...uintptr) (uintptr, error) {
	result, errno := call(fn, args...)
	if result == 0 {
		return 0, fmt.Errorf("%s: %w", name, errno)
	}
	return result, nil
}

// destroy frees what handle points to, if anything. That fails only for an object in use.
func destroy(fn uintptr, handle *uintptr) {
	if *handle != 0 {
		invoke(fn, []uintptr{*handle})
		*handle = 0
	}
}

// at views memory that Go does not manage.
func at[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

// addressOf is only for memory that Go does not manage, or that is pinned.
func addressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// text calls a function that names a number with a static string.
func text(fn uintptr, number uint32) string {
	var s []byte
	for p := invoke(fn, []uintptr{uintptr(number)}); p != 0 && *at[byte](p) != 0; p++ {
		s = append(s, *at[byte](p))
	}
	return string(s)
}
