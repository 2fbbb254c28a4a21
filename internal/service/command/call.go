package command

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"sync"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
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
	s.mu.Lock()
	ps, err := s.stateForSending(to)
	var room link.Room
	if err == nil && !ps.calls.Reserve(&room, request.Len(), nil) {
		s.mu.Unlock()
		err = ps.calls.Await(ctx, &room, request.Len())
		if s.mu.Lock(); err == nil {
			_, err = s.stateForSending(to)
		}
	}
	if err != nil {
		s.mu.Unlock()
		room.Release()
		return 0, buffer.Slice{}, err
	}
	c := calls.Get().(*call)
	defer calls.Put(c)
	ps.lastCall++
	number := ps.lastCall
	ps.waiting[number] = c
	s.mu.Unlock()

	head := make(wire.Fields, 0, 96).Uint(number)
	room.Send(kind, head.Text(name), buffer.Whole(request))
	if err := s.node.Wait(ctx, c.ready, pace); err != nil {
		s.mu.Lock()
		unanswered := ps.waiting[number] != nil
		delete(ps.waiting, number)
		s.mu.Unlock()
		if unanswered {
			to.NotifyAfter(request.Len(), kindCancel, head)
			return 0, buffer.Slice{}, err
		}
		<-c.ready
	}
	return number, c.result, c.err
}

func (ps *peerState) onAnswer(number uint64, r *wire.Reader, m link.Message) {
	c := ps.waiting[number]
	if c == nil {
		return
	}
	delete(ps.waiting, number)
	switch {
	case m.Kind == kindResult:
		c.finish(m.Keep(r.Rest()), nil)
	case r.Bool():
		c.finish(buffer.Slice{}, &HandlerError{fault.Read(r)})
	default:
		c.finish(buffer.Slice{}, fault.Read(r))
	}
}

func (s *Service) onCall(ps *peerState, number uint64, r *wire.Reader, m link.Message) {
	name, size := r.Text(), int64(len(r.Rest()))
	if r.Err() != nil || ps.handling[number] != nil {
		return
	}
	// Requests wait in memory while handlers are slow, so their bytes are bounded as well as their number.
	if limit := s.node.Config().Limits.Backlog; len(ps.handling) >= MaxCalls || ps.holding > 0 && ps.holding+size > limit {
		refuse(ps.peer, number, false, fmt.Errorf("%w: it is handling %d calls from this node, with %d bytes",
			fault.ErrOverloaded, len(ps.handling), ps.holding))
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	ps.handling[number] = cancel
	ps.holding += size
	s.running++
	request := m.Keep(r.Rest())
	s.workers.run(func() {
		result := buffer.Outgoing()
		defer result.Release()
		ran, err := s.invoke(ctx, ps.peer, name, request, result)
		s.logPanic(name, err)
		if err == nil {
			err = ps.peer.Fits(result.Len())
		}
		var room link.Room
		if err == nil {
			err = ps.results.Await(ctx, &room, result.Len())
		}
		// The place is free before the caller can know, or its next call could be refused.
		s.mu.Lock()
		delete(ps.handling, number)
		ps.holding -= size
		s.mu.Unlock()
		ending := s.node.Context().Err() != nil || ps.peer.Err() != nil
		switch {
		case err == nil:
			room.Send(kindResult, make(wire.Fields, 0, 16).Uint(number), buffer.Whole(result))
		case ending && (!ran || errors.Is(err, context.Canceled) || errors.Is(err, net.ErrClosed)):
			// The link's end cut the call short, and the caller should hear that cause.
		default:
			refuse(ps.peer, number, ran, err)
		}
		cancel()
		s.callEnded()
	})
}

func (s *Service) callEnded() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running--; s.running == 0 {
		s.quiet.Broadcast()
	}
}

func refuse(to *node.Peer, number uint64, ran bool, err error) {
	to.Notify(kindError, fault.Append(wire.Fields{}.Uint(number).Bool(ran), err))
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
		s.node.Config().Logger.Error("handler panicked", "command", name, "panic", p.value, "stack", p.stack)
	}
}

// handler waits while the node is young: peers may call before the program has set its handlers.
func (s *Service) handler(ctx context.Context, name string) (Handler, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handlers[name] == nil {
		young, cancel := context.WithDeadline(ctx, s.node.Started().Add(s.node.Config().PeerTimeout))
		defer cancel()
		for s.handlers[name] == nil && s.handlerSet.Wait(young, &s.mu, nil) == nil {
		}
	}
	if h := s.handlers[name]; h != nil {
		return h, nil
	}
	return nil, fmt.Errorf("%w is set for %q", fault.ErrNoHandler, name)
}
