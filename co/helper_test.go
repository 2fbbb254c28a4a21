package co_test

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/nettrap"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	secret = "0vQm7cXr2LpT9bYk4HsWn8dZf1GjA6uE"
	// short is a PeerTimeout that tests can wait out, and that a busy machine still meets.
	short = 400 * time.Millisecond
	// large is a size that travels on a link's bulk connection.
	large = 200 << 10
)

type none = struct{}

var (
	echo = co.NewCommand[[]byte, []byte]("echo")
	hang = co.NewCommand[[]byte, none]("hang")
	note = co.NewCommand[numbered, none]("note")
)

type numbered struct {
	Number  int
	Padding []byte
}

// within bounds a test, so that a hang is a failure with a name.
func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	t.Cleanup(cancel)
	return ctx
}

func bounded(t *testing.T) context.Context { return within(t, 20*time.Second) }

// start returns a node that answers echo.
func start(t *testing.T, cfg co.Config) *co.Node {
	t.Helper()
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	n, err := co.Start(bounded(t), cfg)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	echo.Handle(n, func(_ context.Context, _ *co.Peer, b []byte) ([]byte, error) { return b, nil })
	return n
}

// A pair is a client that has dialled a server. The peers are named for where they lead.
type pair struct {
	client, server     *co.Node
	toServer, toClient *co.Peer
	proxy              *nettrap.Proxy
}

func direct(t *testing.T, client, server co.Config) pair  { return connect(t, client, server, false) }
func proxied(t *testing.T, client, server co.Config) pair { return connect(t, client, server, true) }

func connect(t *testing.T, client, server co.Config, proxy bool) pair {
	t.Helper()
	client.Name, server.Name = "client", "server"
	p := pair{client: start(t, client), server: start(t, server)}
	address := p.server.Addr()
	if proxy {
		p.proxy = nettrap.New(t, address)
		address = p.proxy.Addr()
	}
	var err error
	p.toServer, err = p.client.Connect(bounded(t), address)
	must(t, err)
	p.toClient = cotest.Peer(t, p.server, p.client)
	return p
}

// handleHang makes hang block until its context ends, and reports each start and end.
func handleHang(n *co.Node) (started, ended chan none) {
	started, ended = make(chan none, 2048), make(chan none, 2048)
	hang.Handle(n, func(ctx context.Context, _ *co.Peer, _ []byte) (none, error) {
		started <- none{}
		<-ctx.Done()
		ended <- none{}
		return none{}, ctx.Err()
	})
	return started, ended
}

// handleNotes passes each note's number on, and stalls while the channel is full.
func handleNotes(n *co.Node, room int) chan int {
	numbers := make(chan int, room)
	note.Handle(n, func(ctx context.Context, _ *co.Peer, m numbered) (none, error) {
		select {
		case numbers <- m.Number:
		case <-ctx.Done():
		}
		return none{}, nil
	})
	return numbers
}

func wantNotes(t *testing.T, numbers chan int, count int) {
	t.Helper()
	for want := range count {
		if got := receive(t, numbers); got != want {
			t.Fatalf("got note %d in place of %d", got, want)
		}
	}
}

func goCall(ctx context.Context, to *co.Peer, size int) chan error {
	return background(func() error { return errorOf(hang.Call(ctx, to, noise(size))) })
}

func background(f func() error) chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return done
}

func receive[T any](t *testing.T, c chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(20 * time.Second):
		t.Fatal("nothing came")
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks that err matches target, if that is set, and holds each of words.
func wantError(t *testing.T, err, target error, words ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v %q", err, target, words)
	}
	for _, w := range words {
		if !strings.Contains(err.Error(), w) {
			t.Fatalf("error %q lacks %q", err, w)
		}
	}
}

func wantEcho(t *testing.T, p *co.Peer) {
	t.Helper()
	if got, err := echo.Call(bounded(t), p, []byte("hello")); err != nil || string(got) != "hello" {
		t.Fatalf("echo: got %q, %v", got, err)
	}
}

// watch returns a function that checks the kind of n's next event.
func watch(t *testing.T, n *co.Node) func(co.EventKind) co.Event {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	next, stop := iter.Pull(n.Events(ctx))
	t.Cleanup(func() { cancel(); stop() })
	return func(want co.EventKind) co.Event {
		t.Helper()
		e, _ := next()
		if e.Kind != want || (e.Err != nil) != (want == co.Lost) {
			t.Fatalf("got event %v with error %v, want %v", e.Kind, e.Err, want)
		}
		return e
	}
}
