package main

// #include "private.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

var (
	errInterrupted = errors.New("interrupted")
	errClosed      = errors.New("closed")
)

// A scope ends the waits on a handle when that is closed, or what it was made from.
type scope struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
}

func newScope(parent context.Context) scope {
	ctx, cancel := context.WithCancelCause(parent)
	return scope{ctx, cancel}
}

func (s scope) end(kind string) { s.cancel(fmt.Errorf("the %s is %w", kind, errClosed)) }

// check refuses a call that would not wait, and so would not notice.
func (s scope) check() {
	if s.ctx.Err() != nil {
		panic(refusal{context.Cause(s.ctx)})
	}
}

// wait runs f until the timeout, the thread's interrupt or the end of the scope.
func (s scope) wait(timeout C.int, f func(context.Context) error) error {
	s.check()
	ctx := s.ctx
	if id := C.thread_interrupt(); id != 0 {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		handles.RLock()
		i, open := handles.byID[id].(*interrupt)
		handles.RUnlock()
		if !open || i.ctx.Err() != nil {
			return errInterrupted
		}
		defer context.AfterFunc(i.ctx, func() { cancel(errInterrupted) })()
	}
	if timeout == 0 {
		ctx = &withoutWaiting{Context: ctx}
	} else if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, milliseconds(timeout))
		defer cancel()
	}
	err := f(ctx)
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// withoutWaiting expires when someone is about to wait for it. The library would refuse a context that has expired already.
type withoutWaiting struct {
	context.Context
	asked atomic.Bool
}

var alreadyDone = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (c *withoutWaiting) Done() <-chan struct{} {
	c.asked.Store(true)
	return alreadyDone
}

func (c *withoutWaiting) Err() error {
	if c.asked.Load() {
		return context.DeadlineExceeded
	}
	return nil
}

func milliseconds(n C.int) time.Duration { return time.Duration(n) * time.Millisecond }

type interrupt struct{ scope }

func (*interrupt) kind() string { return "interrupt" }

func (i *interrupt) close() error {
	i.cancel(errInterrupted)
	return nil
}

//export collage_interrupt_new
func collage_interrupt_new(out *C.collage_interrupt) C.collage_status {
	return export(func() error {
		need(out, "interrupt")
		out.id = newHandle(&interrupt{newScope(context.Background())})
		return nil
	})
}

//export collage_interrupt_attach
func collage_interrupt_attach(h C.collage_interrupt) C.collage_status {
	return export(func() error {
		if h.id != 0 {
			find[*interrupt](h.id)
		}
		C.thread_set_interrupt(h.id)
		return nil
	})
}

//export collage_interrupt_raise
func collage_interrupt_raise(h C.collage_interrupt) C.collage_status {
	return export(func() error { return find[*interrupt](h.id).close() })
}

//export collage_interrupt_close
func collage_interrupt_close(h C.collage_interrupt) C.collage_status {
	return closeHandle[*interrupt](h.id)
}
