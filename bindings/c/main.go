// Command c is Collage as a library for C, which include/collage.h documents. The Makefile builds it.
package main

// #include "private.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"strings"
	"unsafe"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/encoding/untyped"
	"github.com/collage/collage/object"
)

func main() {}

var (
	errInvalid   = errors.New("invalid argument")
	errBadHandle = errors.New("bad handle")
	errBusy      = errors.New("busy")
)

// statuses is in the order of precedence, as an error may match several.
var statuses = []struct {
	err    error
	status C.collage_status
}{
	{errBadHandle, C.COLLAGE_BAD_HANDLE},
	{errInvalid, C.COLLAGE_INVALID},
	{untyped.ErrPath, C.COLLAGE_INVALID},
	{errInterrupted, C.COLLAGE_INTERRUPTED},
	{errClosed, C.COLLAGE_CLOSED},
	{context.DeadlineExceeded, C.COLLAGE_TIMEOUT},
	{errBusy, C.COLLAGE_BUSY},
	{barrier.ErrBusy, C.COLLAGE_BUSY},
	{object.ErrSuperseded, C.COLLAGE_SUPERSEDED},
	{object.ErrMasterGone, C.COLLAGE_MASTER_GONE},
	{barrier.ErrStale, C.COLLAGE_STALE},
	{barrier.ErrBroken, C.COLLAGE_BROKEN},
	{object.ErrGone, C.COLLAGE_GONE},
	{object.ErrNotFound, C.COLLAGE_NOT_FOUND},
	{untyped.ErrMissing, C.COLLAGE_NOT_FOUND},
	{object.ErrExists, C.COLLAGE_EXISTS},
	{object.ErrType, C.COLLAGE_TYPE},
	{codec.ErrType, C.COLLAGE_TYPE},
	{co.ErrNoHandler, C.COLLAGE_NO_HANDLER},
	{co.ErrTooLarge, C.COLLAGE_TOO_LARGE},
	{co.ErrOverloaded, C.COLLAGE_OVERLOADED},
	{net.ErrClosed, C.COLLAGE_CLOSED},
	{co.ErrPeerLost, C.COLLAGE_PEER_LOST},
	{errors.ErrUnsupported, C.COLLAGE_UNSUPPORTED},
}

func statusOf(err error) C.collage_status {
	if _, remote := errors.AsType[*co.RemoteError](err); remote {
		return C.COLLAGE_REMOTE
	}
	for _, s := range statuses {
		if errors.Is(err, s.err) {
			return s.status
		}
	}
	return C.COLLAGE_FAILED
}

// A refusal is the panic of a helper that has met a bad argument. It spares each function a test after each argument.
type refusal struct{ error }

func refuse(class error, format string, args ...any) {
	panic(refusal{fmt.Errorf("%w: %s", class, fmt.Sprintf(format, args...))})
}

// export runs the body of an exported function, and lets no panic into C.
func export(body func() error) (status C.collage_status) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case refusal:
			status = report(statusOf(p.error), p.Error())
		default:
			status = report(C.COLLAGE_INTERNAL, fmt.Sprintf("a bug in collage: %v\n%s", p, debug.Stack()))
		}
	}()
	if err := body(); err != nil {
		return report(statusOf(err), err.Error())
	}
	return C.COLLAGE_OK
}

func report(status C.collage_status, message string) C.collage_status {
	message = strings.ReplaceAll(message, "\x00", `\0`) + "\x00"
	C.thread_set_message((*C.char)(unsafe.Pointer(unsafe.StringData(message))), C.size_t(len(message)-1))
	return status
}

// need refuses a NULL, before the call has done anything.
func need[T any](pointer *T, name string) *T {
	if pointer == nil {
		refuse(errInvalid, "%s is NULL", name)
	}
	return pointer
}

// give fills an output parameter that may be NULL, unless the call has failed.
func give[T any](to *T, v T, err error) error {
	if to != nil && err == nil {
		*to = v
	}
	return err
}

func text(s *C.const_char, name string) string { return optionalText(need(s, name)) }
func optionalText(s *C.const_char) string      { return C.GoString(s) }

// texts reads a list that ends with a NULL, or is NULL.
func texts(list **C.char) (all []string) {
	for ; list != nil && *list != nil; list = (**C.char)(unsafe.Add(unsafe.Pointer(list), unsafe.Sizeof(*list))) {
		all = append(all, C.GoString(*list))
	}
	return all
}

// fill copies s, which is shorter, to an array of zeros.
func fill(to []C.char, s string) {
	for i := range len(s) {
		to[i] = C.char(s[i])
	}
}

func idOf(id co.ID) (c C.collage_id) {
	fill(c.text[:], id.String())
	return c
}
