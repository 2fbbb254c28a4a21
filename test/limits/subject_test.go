package limits

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

const (
	memoryCap = 384 << 20 // a process maps about 120 MiB to start with, mostly untouched
	piece     = 1 << 20
	pieces    = 3 * memoryCap / piece // what a test offers
	height    = 4096
)

var limits = co.Limits{Message: 2 * piece, Queue: 4 * piece, Backlog: 8 * piece, Cache: 4 * piece}

type none = struct{}

// A picture's bytes all follow from its number.
type picture struct {
	Number int
	Pixels []byte
}

// What the subject does for its peers.
var (
	echo   = co.NewCommand[[]byte, []byte]("echo")
	hoard  = co.NewCommand[[]byte, none]("hoard")      // keeps each request, as no bound would allow
	hang   = co.NewCommand[[]byte, none]("hang")       // returns when the caller gives up
	note   = co.NewCommand[picture, none]("note")      // waits in a command queue
	notes  = co.NewCommand[none, []int]("notes")       // runs that queue, and lists the notes' numbers
	follow = co.NewCommand[object.Ref, none]("follow") // maps a picture
	catch  = co.NewCommand[object.Version, picture]("catch up")
	redraw = co.NewCommand[int, none]("redraw")   // commits its own picture
	merge  = co.NewCommand[none, int]("merge")    // syncs that picture's master
	enter  = co.NewCommand[none, int]("enter")    // enters its barrier, and counts the entrants
	push   = co.NewCommand[picture, bool]("push") // reports whether its work queue had room in time
)

func TestMain(m *testing.M) {
	proctest.Main(m, func() { log.Fatal(subject()) })
}

func handle[Req, Res any](n *co.Node, c co.Command[Req, Res], h func(context.Context, Req) (Res, error)) {
	c.Handle(n, func(ctx context.Context, _ *co.Peer, req Req) (Res, error) { return h(ctx, req) })
}

// subject is the node under test. It runs until it is killed.
func subject() error {
	if err := capMemory(); err != nil {
		return err
	}
	// No test may pass by waiting for the timeout.
	n, err := co.Start(context.Background(), co.Config{Name: "subject", Limits: limits, PeerTimeout: 10 * time.Minute})
	if err != nil {
		return err
	}
	serveCommands(n)
	if err := errors.Join(serveObjects(n), serveBarrier(n), serveQueue(n)); err != nil {
		return err
	}
	fmt.Println("listening on", n.Addr())
	time.Sleep(10 * time.Minute)
	return errors.New("the test has gone")
}

func serveCommands(n *co.Node) {
	handle(n, echo, func(_ context.Context, b []byte) ([]byte, error) { return b, nil })
	var kept sync.Map
	handle(n, hoard, func(_ context.Context, b []byte) (none, error) {
		kept.Store(&b, nil)
		return none{}, nil
	})
	handle(n, hang, func(ctx context.Context, b []byte) (none, error) {
		<-ctx.Done()
		return none{}, fmt.Errorf("held %x: %w", b[:1], ctx.Err()) // so b stays in memory until now
	})
	q, seen := co.NewCommandQueue(n), []int(nil)
	note.Handle(n, func(_ context.Context, _ *co.Peer, p picture) (none, error) {
		seen = append(seen, p.Number)
		return none{}, nil
	}, co.OnQueue(q))
	handle(n, notes, func(context.Context, none) ([]int, error) {
		_, err := q.Run()
		return seen, err
	})
}

func serveObjects(n *co.Node) error {
	var theirs picture
	var replica *object.Replica
	handle(n, follow, func(ctx context.Context, ref object.Ref) (_ none, err error) {
		replica, err = object.Map(ctx, n, ref, &theirs)
		return none{}, err
	})
	handle(n, catch, func(ctx context.Context, v object.Version) (picture, error) {
		_, err := replica.Sync(ctx, v)
		return theirs, err
	})

	var own picture
	master, err := object.Register(n, &own, object.Name("picture"))
	handle(n, redraw, func(ctx context.Context, number int) (none, error) {
		own = draw(number)
		return none{}, errorOf(master.Commit(ctx))
	})
	handle(n, merge, func(ctx context.Context, _ none) (int, error) { return master.Sync(ctx, object.Head) })
	return err
}

func serveBarrier(n *co.Node) error {
	b, err := barrier.New(n, height, barrier.Name("swap"))
	handle(n, enter, func(ctx context.Context, _ none) (int, error) {
		round, err := b.Enter(ctx)
		return round.Entered, err
	})
	return err
}

func serveQueue(n *co.Node) error {
	q, err := queue.New[picture](n, queue.Name("work"))
	handle(n, push, func(ctx context.Context, p picture) (bool, error) {
		if p.Number >= fitting(limits.Backlog) {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, moment)
			defer cancel()
		}
		err := q.Push(ctx, p)
		if errors.Is(err, context.DeadlineExceeded) {
			return false, nil
		}
		return true, err
	})
	return err
}
