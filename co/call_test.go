package co_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/testutil/testlog"
)

func TestHandlerErrorsCrossTheWire(t *testing.T) {
	p := direct(t, co.Config{}, co.Config{})
	causes := []error{
		errors.New("disk is full"), co.ErrPeerLost, co.ErrNoHandler, co.ErrTooLarge, co.ErrOverloaded,
		fault.ErrNotFound, fault.ErrExists, fault.ErrGone, fault.ErrMasterGone, fault.ErrType,
		fault.ErrBroken, fault.ErrStale, fault.ErrBusy,
	}
	fail := co.NewCommand[int, none]("fail")
	fail.Handle(p.server, func(_ context.Context, _ *co.Peer, i int) (none, error) {
		return none{}, fmt.Errorf("step %d: %w", i, causes[i])
	})
	for i, cause := range causes {
		_, err := fail.Call(bounded(t), p.toServer, i)
		wantError(t, err, nil, `"fail"`, `"server"`)
		want := co.RemoteError{Peer: p.server.ID(), Message: fmt.Sprintf("step %d: %v", i, cause)}
		if remote, ok := errors.AsType[*co.RemoteError](err); !ok || *remote != want {
			t.Errorf("got %#v, want %#v", remote, want)
		}
		for _, sentinel := range causes[1:] {
			if got := errors.Is(err, sentinel); got != errors.Is(cause, sentinel) {
				t.Errorf("errors.Is(%q, %q) = %v", err, sentinel, got)
			}
		}
	}
}

func TestHandlerPanicHarmsNothing(t *testing.T) {
	var log testlog.Log
	p := direct(t, co.Config{}, co.Config{Logger: log.Logger()})
	seen := make(chan int, 1)
	note.Handle(p.server, func(_ context.Context, _ *co.Peer, m numbered) (none, error) {
		if m.Number == 0 {
			panic("out of ink")
		}
		seen <- m.Number
		return none{}, nil
	})
	_, err := note.Call(bounded(t), p.toServer, numbered{})
	if remote, ok := errors.AsType[*co.RemoteError](err); !ok || remote.Message != "panic: out of ink" {
		t.Fatalf("got %v", err)
	}
	if len(log.Lines("call_test.go")) != 1 {
		t.Errorf("want one line with the stack, got %q", log.Lines(""))
	}
	must(t, note.Send(bounded(t), numbered{}, p.toServer))
	must(t, note.Send(bounded(t), numbered{Number: 7}, p.toServer))
	if got := receive(t, seen); got != 7 {
		t.Errorf("after a panic, got note %d", got)
	}
}

func TestYoungNodeWaitsForItsHandlers(t *testing.T) {
	p := direct(t, co.Config{}, co.Config{PeerTimeout: time.Minute})
	done := background(func() error { return errorOf(note.Call(bounded(t), p.toServer, numbered{})) })
	wantError(t, errorOf(note.Call(within(t, 50*time.Millisecond), p.toServer, numbered{})), context.DeadlineExceeded)
	handleNotes(p.server, 2)
	must(t, receive(t, done))

	late := co.NewCommand[int, none]("late")
	must(t, late.Send(bounded(t), 5, p.toServer))
	wantEcho(t, p.toServer) // so the Send has arrived
	seen := make(chan int, 1)
	late.Handle(p.server, func(_ context.Context, _ *co.Peer, n int) (none, error) { seen <- n; return none{}, nil })
	if got := receive(t, seen); got != 5 {
		t.Errorf("got %d", got)
	}
}

func TestNoHandler(t *testing.T) {
	t.Parallel()
	var log testlog.Log
	begin := time.Now()
	p := direct(t, co.Config{}, co.Config{PeerTimeout: short, Logger: log.Logger()})
	_, err := note.Call(bounded(t), p.toServer, numbered{})
	wantError(t, err, co.ErrNoHandler, `"note"`, `"server"`)
	if _, remote := errors.AsType[*co.RemoteError](err); remote || time.Since(begin) < short {
		t.Errorf("after %v: RemoteError is %v", time.Since(begin), remote)
	}
	must(t, note.Send(bounded(t), numbered{}, p.toServer))
	if log.Await(bounded(t), "no handler") == "" {
		t.Error("an unhandled Send was not logged")
	}
	echo.Handle(p.server, nil)
	wantError(t, errorOf(echo.Call(bounded(t), p.toServer, nil)), co.ErrNoHandler)
}

func TestCallsRunSideBySideUpToABound(t *testing.T) {
	for name, c := range map[string]struct {
		calls, size int
		limits      co.Limits
	}{
		"number": {calls: 1024},
		"bytes":  {calls: 2, size: large, limits: co.Limits{Backlog: 2*large + 1000}},
	} {
		t.Run(name, func(t *testing.T) {
			p := direct(t, co.Config{}, co.Config{Limits: c.limits})
			started, release := make(chan none, c.calls+1), make(chan none)
			hang.Handle(p.server, func(context.Context, *co.Peer, []byte) (none, error) {
				started <- none{}
				return <-release, nil
			})
			ctx := bounded(t)
			var calls []chan error
			for range c.calls {
				calls = append(calls, goCall(ctx, p.toServer, c.size))
				receive(t, started)
			}
			wantError(t, receive(t, goCall(ctx, p.toServer, c.size)), co.ErrOverloaded, `"server"`)
			close(release)
			for _, done := range calls {
				must(t, receive(t, done))
			}
			must(t, receive(t, goCall(ctx, p.toServer, c.size)))
		})
	}
}

func TestCancellationReachesTheHandler(t *testing.T) {
	p := proxied(t, co.Config{}, co.Config{})
	started, ended := handleHang(p.server)
	ctx, cancel := context.WithCancel(bounded(t))
	done := goCall(ctx, p.toServer, 0)
	receive(t, started)
	cancel()
	wantError(t, receive(t, done), context.Canceled, `"hang"`)
	receive(t, ended)

	// The caller gives up while its request is still on the way.
	p.proxy.Throttle(8 << 20)
	ctx, cancel = context.WithCancel(bounded(t))
	before := p.proxy.Up()
	done = goCall(ctx, p.toServer, 2<<20)
	for poll := time.Tick(time.Millisecond); p.proxy.Up()-before < 64<<10 && ctx.Err() == nil; {
		<-poll
	}
	cancel()
	wantError(t, receive(t, done), context.Canceled)
	receive(t, ended)
	wantEcho(t, p.toServer)
}

func TestHandlersCallBack(t *testing.T) {
	p := direct(t, co.Config{}, co.Config{})
	sum := co.NewCommand[int, int]("sum")
	for _, n := range []*co.Node{p.client, p.server} {
		sum.Handle(n, func(ctx context.Context, from *co.Peer, n int) (int, error) {
			if n == 0 {
				return 0, nil
			}
			rest, err := sum.Call(ctx, from, n-1)
			return n + rest, err
		})
	}
	if got, err := sum.Call(bounded(t), p.toServer, 100); got != 5050 || err != nil {
		t.Fatalf("got %d, %v", got, err)
	}
}

func TestTooLarge(t *testing.T) {
	p := direct(t, co.Config{}, co.Config{Limits: co.Limits{Message: 1000}})
	ctx, big := bounded(t), make([]byte, 2000)
	wantError(t, errorOf(echo.Call(ctx, p.toServer, big)), co.ErrTooLarge, "Limits.Message is 1000", `"server"`)
	wantError(t, errorOf(echo.Call(ctx, p.toClient, big)), co.ErrTooLarge, "Limits.Message is 1000")
	wantError(t, echo.Send(ctx, big, p.toServer), co.ErrTooLarge)
	echo.Handle(p.client, func(context.Context, *co.Peer, []byte) ([]byte, error) { return big, nil })
	wantError(t, errorOf(echo.Call(ctx, p.toClient, nil)), co.ErrTooLarge)
	wantEcho(t, p.toServer)
}

func TestMisusedCommands(t *testing.T) {
	p := direct(t, co.Config{}, co.Config{})
	ctx := bounded(t)
	type job struct{ Done chan int }
	wantError(t, co.NewCommand[job, none]("job").Send(ctx, job{}, p.toServer), nil, `"job"`, "Done")
	wantError(t, co.NewCommand[int, none]("").Send(ctx, 1, p.toServer), nil, "name is empty")
	wantError(t, co.Command[int, none]{}.Send(ctx, 1, p.toServer), nil, "NewCommand")
	wantError(t, errorOf(echo.Call(ctx, nil, nil)), nil, "peer is nil")
	wantError(t, echo.Send(ctx, nil, p.toServer, p.toClient), nil, "different nodes")
	wantError(t, errorOf(co.NewCommand[float64, []byte]("echo").Call(ctx, p.toServer, 1.5)), fault.ErrType, "request")
	wantError(t, errorOf(co.NewCommand[[]byte, float64]("echo").Call(ctx, p.toServer, []byte{1})), fault.ErrType)
	must(t, echo.Send(ctx, nil))
	wantEcho(t, p.toServer)
}
