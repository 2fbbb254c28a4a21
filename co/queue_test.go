package co_test

import (
	"context"
	"errors"
	"net"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/testutil/testlog"
	"github.com/collage/collage/object"
)

// queueNotes records the notes without a lock, so that the race detector sees any other goroutine.
func queueNotes(n *co.Node) (*co.CommandQueue, *[]int) {
	q, seen := co.NewCommandQueue(n), new([]int)
	note.Handle(n, func(_ context.Context, _ *co.Peer, m numbered) (none, error) {
		*seen = append(*seen, m.Number)
		return none{}, nil
	}, co.OnQueue(q))
	return q, seen
}

func awaitLen(t *testing.T, q *co.CommandQueue, want int) {
	t.Helper()
	for ctx := bounded(t); q.Len() != want; runtime.Gosched() {
		if ctx.Err() != nil {
			t.Fatalf("%d commands wait, want %d", q.Len(), want)
		}
	}
}

func wantRun(t *testing.T, q *co.CommandQueue, want int) {
	t.Helper()
	if got, err := q.Run(); got != want || err != nil {
		t.Fatalf("ran %d commands, %v; want %d", got, err, want)
	}
}

func wantCounting(t *testing.T, seen []int, count int) {
	t.Helper()
	if len(seen) != count || !slices.IsSorted(seen) {
		t.Fatalf("got %v, want %d in order", seen, count)
	}
}

func TestOneRunHandlesAllThatWaits(t *testing.T) {
	t.Parallel()
	p := direct(t, co.Config{}, co.Config{})
	q, seen := queueNotes(p.server)
	wantRun(t, q, 0)
	wantError(t, q.Wait(within(t, time.Millisecond)), context.DeadlineExceeded)
	for i := range 50 {
		must(t, note.Send(bounded(t), numbered{i, make([]byte, i%2*large)}, p.toServer))
	}
	must(t, p.client.Close()) // what has arrived outlasts its sender
	must(t, q.Wait(bounded(t)))
	awaitLen(t, q, 50)
	wantCounting(t, *seen, 0)
	if len(q.Ready()) != 1 {
		t.Error("a full queue is not ready")
	}
	wantRun(t, q, 50)
	wantCounting(t, *seen, 50)
	if len(q.Ready()) != 0 {
		t.Error("an empty queue is ready")
	}
}

func TestSendsKeepTheirOrderAcrossQueues(t *testing.T) {
	t.Parallel()
	const count = 300
	p := direct(t, co.Config{}, co.Config{})
	a, b, numbers := co.NewCommandQueue(p.server), co.NewCommandQueue(p.server), make(chan int, count)
	var commands []co.Command[int, none]
	for name, q := range map[string]*co.CommandQueue{"a": a, "also a": a, "b": b, "plain": nil} {
		c := co.NewCommand[int, none](name)
		c.Handle(p.server, func(_ context.Context, _ *co.Peer, i int) (none, error) {
			numbers <- i
			return none{}, nil
		}, co.OnQueue(q))
		commands = append(commands, c)
	}
	for i := range count {
		must(t, commands[i*i/7%len(commands)].Send(bounded(t), i, p.toServer))
	}
	for _, q := range []*co.CommandQueue{a, b} {
		go func() {
			for range q.Ready() {
				if _, err := q.Run(); err != nil {
					return
				}
			}
		}()
	}
	wantNotes(t, numbers, count)
}

func TestQueueThatIsNotRunStopsOnlySends(t *testing.T) {
	t.Parallel()
	const window, size = 64 << 10, 4 << 10
	p := proxied(t, co.Config{PeerTimeout: short}, co.Config{PeerTimeout: short, Limits: co.Limits{Queue: window}})
	q, seen := queueNotes(p.server)
	sent := 0
	for ; ; sent++ {
		if err := note.Send(within(t, 2*short), numbered{sent, make([]byte, size)}, p.toServer); err != nil {
			wantError(t, err, context.DeadlineExceeded) // and so the link outlasted its timeout
			break
		}
		if sent*size > window {
			t.Fatal("the queue grows past the window")
		}
	}
	wantEcho(t, p.toServer)

	// Each preload fills a window, so the last one needs credit for the one before.
	value := noise(2 * window)
	master, err := object.Register(p.client, &value)
	must(t, err)
	for range 3 {
		must(t, master.Preload(bounded(t), p.toServer))
	}
	must(t, errorOf(object.Map(bounded(t), p.server, master.Ref(), new([]byte))))

	awaitLen(t, q, sent)
	wantRun(t, q, sent)
	must(t, note.Send(bounded(t), numbered{sent, make([]byte, size)}, p.toServer))
	must(t, q.Wait(bounded(t)))
	wantRun(t, q, 1)
	wantCounting(t, *seen, sent+1)
}

func TestCancelledCallLeavesTheQueue(t *testing.T) {
	t.Parallel()
	p := direct(t, co.Config{}, co.Config{})
	q, _ := queueNotes(p.server)
	ctx, cancel := context.WithCancel(bounded(t))
	done := background(func() error { return errorOf(note.Call(ctx, p.toServer, numbered{})) })
	must(t, q.Wait(bounded(t)))
	cancel()
	wantError(t, receive(t, done), context.Canceled)
	awaitLen(t, q, 0)
	wantRun(t, q, 0)
}

func TestCloseEmptiesTheQueue(t *testing.T) {
	t.Parallel()
	p := direct(t, co.Config{}, co.Config{})
	q, seen := queueNotes(p.server)
	ctx, idle := bounded(t), co.NewCommandQueue(p.server)
	waiter := background(func() error { return idle.Wait(ctx) })
	call := background(func() error { return errorOf(note.Call(ctx, p.toServer, numbered{})) })
	must(t, note.Send(ctx, numbered{}, p.toServer))
	awaitLen(t, q, 2)
	must(t, p.server.Close())
	wantError(t, receive(t, call), co.ErrPeerLost)
	wantError(t, receive(t, waiter), net.ErrClosed)
	for range 2 {
		select {
		case <-q.Ready():
		case <-ctx.Done():
			t.Fatal("a closed queue is not ready")
		}
		wantError(t, errorOf(q.Run()), net.ErrClosed)
	}
	wantCounting(t, *seen, 0)
}

func TestFailuresInAQueue(t *testing.T) {
	t.Parallel()
	var log testlog.Log
	p := direct(t, co.Config{}, co.Config{Logger: log.Logger()})
	ctx, q := bounded(t), co.NewCommandQueue(p.server)
	nested := func(context.Context, *co.Peer, []byte) (none, error) { panic(errorOf(q.Run())) }
	hang.Handle(p.server, nested, co.OnQueue(q))
	call := goCall(ctx, p.toServer, 0)
	must(t, hang.Send(ctx, nil, p.toServer))
	awaitLen(t, q, 2)
	wantRun(t, q, 2)
	err := receive(t, call)
	if _, ok := errors.AsType[*co.RemoteError](err); !ok {
		t.Errorf("got %v, want a RemoteError", err)
	}
	wantError(t, err, nil, "panic: the command queue is being run already")
	if lines := log.Lines("queue_test.go"); len(lines) != 2 {
		t.Errorf("want the two stacks in the log, got %q", lines)
	}

	hang.Handle(p.server, nested, co.OnQueue(co.NewCommandQueue(p.client)))
	wantError(t, receive(t, goCall(ctx, p.toServer, 0)), nil, "belongs to another node")
}

func TestRunLeavesWhatComesMeanwhile(t *testing.T) {
	t.Parallel()
	p := direct(t, co.Config{}, co.Config{})
	q := co.NewCommandQueue(p.server)
	hang.Handle(p.server, func(ctx context.Context, _ *co.Peer, _ []byte) (none, error) {
		must(t, hang.Send(ctx, nil, p.toServer))
		return none{}, q.Wait(ctx)
	}, co.OnQueue(q))
	must(t, hang.Send(bounded(t), nil, p.toServer))
	must(t, q.Wait(bounded(t)))
	wantRun(t, q, 1)
	wantRun(t, q, 1)
}

func TestObjectCommandsAndPushesInAQueue(t *testing.T) {
	t.Parallel()
	p := direct(t, co.Config{}, co.Config{})
	ctx, value := bounded(t), struct{ Number int }{2}
	q, seen := queueNotes(p.server)
	master, err := object.Register(p.client, &value)
	must(t, err)
	replica, err := object.Map(ctx, p.server, master.Ref(), new(any))
	must(t, err)

	mark := object.NewCommand[int, none]("mark")
	mark.Handle(replica, func(_ context.Context, _ *co.Peer, i int) (none, error) {
		*seen = append(*seen, i)
		return none{}, nil
	}, co.OnQueue(q))
	object.HandlePush(p.server, "scene", func(_ context.Context, pushed object.Pushed) error {
		var got struct{ Number int }
		must(t, pushed.Decode(&got))
		*seen = append(*seen, got.Number)
		return nil
	}, co.OnQueue(q))

	must(t, mark.Send(ctx, master, 1))
	must(t, master.Push(ctx, "scene", p.toServer))
	must(t, note.Send(ctx, numbered{Number: 3}, p.toServer))
	awaitLen(t, q, 3)
	wantRun(t, q, 3)
	wantCounting(t, *seen, 3)
}

func TestNilHandlerStaysNil(t *testing.T) {
	t.Parallel()
	q := co.NewCommandQueue(start(t, co.Config{}))
	if command.With(nil, []co.HandleOption{co.OnQueue(q)}) != nil {
		t.Error("an option made a handler out of none")
	}
}
