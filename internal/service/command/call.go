package command

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
)

// A HandlerError is a failure in the other node's handler, not on the way to it.
type HandlerError struct{ Cause *fault.Error }

func (e *HandlerError) Error() string { return e.Cause.Message }
func (e *HandlerError) Unwrap() error { return e.Cause }

// A call is a request that waits for its answer.
type call struct {
	ready  chan struct{}
	result buffer.Slice
	err    error
}

var calls = sync.Pool{New: func() any { return &call{ready: make(chan struct{}, 1)} }}

func (c *call) finish(result buffer.Slice, err error) {
	c.result, c.err = result, err
	wait.Signal(c.ready)
}

// Call sends a request and returns the result, which the caller releases.
func (s *Service) Call(ctx context.Context, to *node.Peer, name string, request *buffer.Buffer, pace *poll.Pace) (buffer.Slice, error) {
	if err := errors.Join(ctx.Err(), to.Fits(request.Len())); err != nil {
		return buffer.Slice{}, err
	}
	_, result, err := s.ask(ctx, to, kindCall, name, request, pace)
	return result, err
}

// ask sends a numbered request and waits for its answer. If ctx ends first, it sends a cancel.
func (s *Service) ask(
	ctx context.Context, to *node.Peer, kind wire.Kind, name string, request *buffer.Buffer, pace *poll.Pace,
) (uint64, buffer.Slice, error) {
	if err := to.Room(ctx, request.Len()); err != nil {
		return 0, buffer.Slice{}, err
	}
	c := calls.Get().(*call)
	defer calls.Put(c)

	s.mu.Lock()
	l, err := s.linkTo(to)
	if err != nil {
		s.mu.Unlock()
		return 0, buffer.Slice{}, err
	}
	l.lastCall++
	number := l.lastCall
	l.waiting[number] = c
	s.mu.Unlock()

	head := make(wire.Fields, 0, 96).Uint(number)
	to.Post(kind, head.Text(name), buffer.Whole(request))
	if err := s.node.Wait(ctx, c.ready, pace); err != nil {
		s.mu.Lock()
		unanswered := l.waiting[number] != nil
		delete(l.waiting, number)
		s.mu.Unlock()
		if unanswered {
			to.TellAfter(request.Len(), kindCancel, head)
			return 0, buffer.Slice{}, err
		}
		<-c.ready
	}
	return number, c.result, c.err
}

func (l *link) onAnswer(number uint64, r *wire.Reader, m node.Message) {
	c := l.waiting[number]
	if c == nil {
		return
	}
	delete(l.waiting, number)
	switch {
	case m.Kind == kindResult:
		c.finish(m.Keep(r.Rest()), nil)
	case r.Bool():
		c.finish(buffer.Slice{}, &HandlerError{fault.Read(r)})
	default:
		c.finish(buffer.Slice{}, fault.Read(r))
	}
}

func (s *Service) onCall(l *link, number uint64, r *wire.Reader, m node.Message) {
	name, size := r.Text(), int64(len(r.Rest()))
	if r.Err() != nil || l.handling[number] != nil {
		return
	}
	// Requests wait in memory while handlers are slow, so their bytes are bounded as well as their number.
	if limit := s.node.Config().Limits.Backlog; len(l.handling) >= MaxCalls || l.holding > 0 && l.holding+size > limit {
		refuse(l.peer, number, false, fmt.Errorf("%w: it is handling %d calls from this node, with %d bytes",
			fault.ErrOverloaded, len(l.handling), l.holding))
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	l.handling[number] = cancel
	l.holding += size
	s.running++
	request := m.Keep(r.Rest())
	s.workers.run(func() {
		result := buffer.Get(0)
		defer result.Release()
		ran, err := s.invoke(ctx, l.peer, name, request, result)
		s.logPanic(name, err)
		if err == nil {
			err = l.peer.Fits(result.Len())
		}
		if err == nil {
			err = l.peer.Room(ctx, result.Len())
		}
		// The place is free before the caller can know, or its next call could be refused.
		s.mu.Lock()
		delete(l.handling, number)
		l.holding -= size
		s.mu.Unlock()
		ending := s.node.Context().Err() != nil || l.peer.Err() != nil
		switch {
		case err == nil:
			l.peer.Post(kindResult, make(wire.Fields, 0, 16).Uint(number), buffer.Whole(result))
		case ending && (!ran || errors.Is(err, context.Canceled) || errors.Is(err, net.ErrClosed)):
			// The link's end cut the call short, and the caller should hear that cause.
		default:
			refuse(l.peer, number, ran, err)
		}
		cancel()
		s.callEnded()
	})
}

func (s *Service) callEnded() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running--; s.running == 0 && s.quiet != nil {
		close(s.quiet)
	}
}

func refuse(to *node.Peer, number uint64, ran bool, err error) {
	to.Tell(kindError, fault.Append(wire.Fields{}.Uint(number).Bool(ran), err))
}

// invoke runs the handler for name, and turns its panic into an error.
func (s *Service) invoke(
	ctx context.Context, from *node.Peer, name string, request buffer.Slice, result *buffer.Buffer,
) (ran bool, err error) {
	h, err := s.handler(ctx, name)
	if err != nil {
		request.Release()
		return false, err
	}
	defer func() {
		if v := recover(); v != nil {
			ran, err = true, panicked(v)
		}
	}()
	return true, h(ctx, from, request, result)
}

// A panicError is a handler's panic. Its stack is for this node's log only.
type panicError struct{ value, stack string }

func panicked(v any) error { return &panicError{fmt.Sprint(v), string(debug.Stack())} }

func (e *panicError) Error() string { return "panic: " + e.value }

func (s *Service) logPanic(name string, err error) {
	if p, ok := errors.AsType[*panicError](err); ok {
		s.node.Log().Error("handler panicked", "command", name, "panic", p.value, "stack", p.stack)
	}
}

// handler waits while the node is young: peers may call before the program has set its handlers.
func (s *Service) handler(ctx context.Context, name string) (Handler, error) {
	for {
		s.mu.Lock()
		h, newest := s.handlers[name], s.newest
		s.mu.Unlock()
		if h != nil {
			return h, nil
		}
		left := s.node.Config().PeerTimeout - time.Since(s.node.Started())
		if left <= 0 || ctx.Err() != nil {
			return nil, fmt.Errorf("%w is set for %q", fault.ErrNoHandler, name)
		}
		select {
		case <-newest:
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
}
