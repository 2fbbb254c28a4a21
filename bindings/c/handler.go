package main

// #include "private.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

// commandNames has the commands of a node or a master that have a handler.
type commandNames struct{ sync.Map }

type handlerFunc = func(context.Context, *co.Peer, any) (any, error)

// A handler passes requests to the threads that ask for them. Those that wait count against their senders' limits.
type handler struct {
	scope
	requests chan *request
	remove   func()
}

func newHandler(parent scope, names *commandNames, name string, install func(handlerFunc)) C.uint64_t {
	parent.check()
	if name == "" {
		refuse(errInvalid, "the command's name is empty")
	}
	if _, taken := names.LoadOrStore(name, true); taken {
		refuse(object.ErrExists, "the command %q has a handler", name)
	}
	h := &handler{newScope(parent.ctx), make(chan *request), func() {
		install(nil)
		names.Delete(name)
	}}
	install(h.handle)
	return newHandle(h)
}

func (*handler) kind() string { return "handler" }

func (h *handler) close() error {
	h.remove()
	h.end(h.kind())
	return nil
}

func (h *handler) handle(ctx context.Context, from *co.Peer, value any) (any, error) {
	r := &request{from: from.ID(), value: value, answered: make(chan struct{})}
	select {
	case h.requests <- r:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-h.ctx.Done():
		return nil, fmt.Errorf("%w: %v", co.ErrNoHandler, context.Cause(h.ctx).Error())
	}
	select {
	case <-r.answered:
		return r.value, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A request holds the command's argument, and then its result.
type request struct {
	from     co.ID
	value    any
	err      error
	answered chan struct{}
}

func (*request) kind() string { return "request" }

func (r *request) close() error {
	close(r.answered)
	return nil
}

//export collage_handle
func collage_handle(h C.collage_node, command *C.const_char, out *C.collage_handler) C.collage_status {
	return export(func() error {
		n, name := findNode(h), text(command, "command")
		need(out, "handler")
		out.id = newHandler(n.scope, &n.commands, name, func(f handlerFunc) { co.NewCommand[any, any](name).Handle(n.Node, f) })
		return nil
	})
}

//export collage_master_handle
func collage_master_handle(h C.collage_master, command *C.const_char, out *C.collage_handler) C.collage_status {
	return export(func() error {
		m, name := find[*master](h.id), text(command, "command")
		need(out, "handler")
		out.id = newHandler(m.scope, &m.commands, name, func(f handlerFunc) { object.NewCommand[any, any](name).Handle(m.Master, f) })
		return nil
	})
}

//export collage_handler_next
func collage_handler_next(h C.collage_handler, into C.collage_value, timeout C.int, from *C.collage_id, out *C.collage_request) C.collage_status {
	return export(func() error {
		handler, v := find[*handler](h.id), optionalValue(into)
		need(out, "request")
		defer v.reserve(replacing)()
		return handler.wait(timeout, func(ctx context.Context) error {
			var r *request
			select {
			case r = <-handler.requests: // also without time to wait
			default:
				select {
				case r = <-handler.requests:
				case <-ctx.Done():
					return fmt.Errorf("wait for a request: %w", ctx.Err())
				}
			}
			v.Root, r.value, out.id = r.value, nil, newHandle(r)
			return give(from, idOf(r.from), nil)
		})
	})
}

//export collage_request_reply
func collage_request_reply(h C.collage_request, result C.collage_value) C.collage_status {
	return export(func() error {
		v := optionalValue(result)
		return v.use(reading, func() error {
			copied, err := v.Copy("") // it is encoded after this has returned
			if err != nil {
				return err
			}
			r := take[*request](h.id)
			r.value = copied
			return r.close()
		})
	})
}

//export collage_request_fail
func collage_request_fail(h C.collage_request, message *C.const_char) C.collage_status {
	return export(func() error {
		failure, r := errors.New(text(message, "message")), take[*request](h.id)
		r.err = failure
		return r.close()
	})
}

//export collage_handler_close
func collage_handler_close(h C.collage_handler) C.collage_status { return closeHandle[*handler](h.id) }
