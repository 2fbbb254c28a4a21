package object_test

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/nettrap"
	"github.com/collage/collage/object"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type frame struct {
	Number int
	Title  string
	Pixels []byte
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// briefly is for a call that must still be waiting when its context ends.
func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func start(t *testing.T, cfg co.Config) *co.Node {
	t.Helper()
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	n, err := co.Start(bounded(t), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	return n
}

// behind starts a node that reaches to through a proxy.
func behind(t *testing.T, to *co.Node, cfg co.Config) (*co.Node, *nettrap.Proxy) {
	t.Helper()
	n := start(t, cfg)
	proxy := nettrap.New(t, to.Addr())
	if _, err := n.Connect(bounded(t), proxy.Addr()); err != nil {
		t.Fatal(err)
	}
	return n, proxy
}

func register(t *testing.T, n *co.Node, value any, opts ...object.RegisterOption) *object.Master {
	t.Helper()
	m, err := object.Register(n, value, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func mapped(t *testing.T, n *co.Node, ref object.Ref, into any, opts ...object.MapOption) *object.Replica {
	t.Helper()
	r, err := object.Map(bounded(t), n, ref, into, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func commit(t *testing.T, m *object.Master, opts ...object.CommitOption) object.Version {
	t.Helper()
	v, err := m.Commit(bounded(t), opts...)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// count commits n more frame numbers.
func count(t *testing.T, m *object.Master, f *frame, n int) {
	t.Helper()
	for range n {
		f.Number++
		commit(t, m)
	}
}

func syncs(t *testing.T, r *object.Replica, to, want object.Version) {
	t.Helper()
	if got, err := r.Sync(bounded(t), to); got != want || err != nil {
		t.Fatalf("Sync(%d) = %d, %v; want %d", to, got, err, want)
	}
}

func is(t *testing.T, err error, wanted ...error) {
	t.Helper()
	for _, want := range wanted {
		if !errors.Is(err, want) {
			t.Fatalf("error is %v; want it to match %q", err, want)
		}
	}
}

// later runs f on another goroutine, and returns a way to wait for its error.
func later(f func() error) func() error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return func() error { return <-done }
}

// fill writes bytes that don't compress, and so take their full size on a link.
func fill(b []byte, with int) {
	_, _ = rand.NewChaCha8([32]byte{byte(with), byte(with >> 8)}).Read(b) // never fails
}
