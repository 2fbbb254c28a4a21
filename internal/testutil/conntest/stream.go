package conntest

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/poll"
)

func testNetConn(t *testing.T, f *fixture) {
	nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
		if c1, err = connection.Dial(t.Context(), f.address, f.cfg); err != nil {
			return nil, nil, nil, err
		}
		if c2, err = f.listener.Accept(t.Context()); err != nil {
			return nil, nil, nil, errors.Join(err, c1.Close())
		}
		return c1, c2, func() {
			var both sync.WaitGroup
			both.Go(func() { _ = c1.Close() })
			both.Go(func() { _ = c2.Close() })
			both.Wait()
		}, nil
	})
}

func testDescriptions(t *testing.T, f *fixture) {
	bound := f.listener.Description()
	if bound.Port == 0 && bound.Path == "" {
		t.Errorf("the listener's description %s does not say where it is", bound)
	}
	a, b := f.pair(t)
	if a.Description() != bound {
		t.Errorf("dialled %s, but the description is %s", bound, a.Description())
	}
	if d, err := connection.Parse(b.Description().String()); d != b.Description() || d.Transport != bound.Transport {
		t.Errorf("the accepted end's description %#v parses as %#v, %v", b.Description(), d, err)
	}
	if second, err := connection.Listen(f.ctx, f.address, f.cfg); err == nil {
		_ = second.Close()
		t.Errorf("a second listener took %s", f.address)
	}
}

func testDialBeforeAccept(t *testing.T, f *fixture) {
	const clients = 5
	for i := range byte(clients) {
		_, err := f.dial(t).Write([]byte{i})
		must(t, err)
	}
	seen := map[byte]bool{}
	for range clients {
		var b [1]byte
		_, err := io.ReadFull(f.accept(t), b[:])
		must(t, err)
		seen[b[0]] = true
	}
	if len(seen) != clients {
		t.Errorf("heard from %v, want %d clients", seen, clients)
	}
}

func testContext(t *testing.T, f *fixture) {
	ctx, cancel := context.WithTimeout(f.ctx, 5*time.Millisecond)
	defer cancel()
	_, err := f.listener.Accept(ctx)
	wantError(t, "Accept", err, context.DeadlineExceeded)
	_, err = connection.Dial(ctx, f.address, f.cfg)
	wantError(t, "Dial", err, context.DeadlineExceeded)
	a, b := f.pair(t)
	exchange(t, a, b, "the listener still works")
}

func testListenerClose(t *testing.T, f *fixture) {
	a, b := f.pair(t)
	blocked := background(func() error {
		_, err := f.listener.Accept(f.ctx)
		return err
	})
	exchange(t, a, b, "before")
	must(t, f.listener.Close())
	must(t, f.listener.Close())
	wantError(t, "a blocked Accept", blocked(), net.ErrClosed)
	_, err := f.listener.Accept(f.ctx)
	wantError(t, "a later Accept", err, net.ErrClosed)
	exchange(t, b, a, "accepted connections outlive their listener")
}

func testConnectionClose(t *testing.T, f *fixture) {
	a, b := f.pair(t)
	fill(t, a)
	must(t, a.SetWriteDeadline(time.Time{}))
	read := func() error {
		_, err := a.Read(make([]byte, 1))
		return err
	}
	write := func() (err error) {
		for p := make([]byte, 1<<20); err == nil; {
			_, err = a.Write(p)
		}
		return err
	}
	reading, writing := background(read), background(write)
	closing := background(a.Close)
	wantError(t, "a blocked Read", reading(), net.ErrClosed)
	wantError(t, "a blocked Write", writing(), net.ErrClosed)
	wantError(t, "a later Read", read(), net.ErrClosed)
	wantError(t, "a later Write", write(), net.ErrClosed)
	must(t, b.Close())
	must(t, closing())
	must(t, a.Close())
}

func testCloseLosesNoByte(t *testing.T, f *fixture) {
	t.Run("Reading", func(t *testing.T) {
		a, b := f.pair(t)
		want := Pattern(1, 2<<20)
		sent := sendAndClose(b, want)
		got, err := io.ReadAll(a)
		must(t, errors.Join(err, sent()))
		wantBytes(t, got, want)
	})
	t.Run("Stalled", func(t *testing.T) {
		a, b := f.pair(t)
		want := fill(t, a)
		closed := background(a.Close)
		got, err := io.ReadAll(b)
		must(t, errors.Join(err, closed()))
		wantBytes(t, got, want)
	})
	t.Run("NotYetAccepted", func(t *testing.T) {
		must(t, sendAndClose(f.dial(t), []byte("gone already"))())
		got, err := io.ReadAll(f.accept(t))
		must(t, err)
		wantBytes(t, got, []byte("gone already"))
	})
}

func testWriteTimeout(t *testing.T, f *fixture) {
	a, b := f.pair(t)
	want := fill(t, a)
	must(t, a.SetWriteDeadline(time.Time{}))
	sent := sendAndClose(a, []byte("and the rest"))
	got, err := io.ReadAll(b)
	must(t, errors.Join(err, sent()))
	wantBytes(t, got, append(want, "and the rest"...))
}

// TryWrite may take nothing, but never blocks, and sends exactly what it counts.
func testTryWrite(t *testing.T, f *fixture) {
	a, b := f.pair(t)
	must(t, a.SetWriteDeadline(time.Unix(1, 0))) // which is only for calls that wait
	var want []byte
	for seed, n := byte(0), 1; n > 0; seed++ {
		if len(want) > 128<<20 {
			t.Fatal("128 MiB were taken for a peer that does not read")
		}
		p := Pattern(seed, 200<<10)
		var err error
		n, err = poll.TryWrite(a, p)
		must(t, err)
		want = append(want, p[:n]...)
	}
	must(t, a.SetWriteDeadline(time.Time{}))
	sent := sendAndClose(a, []byte("end"))
	got, err := io.ReadAll(b)
	must(t, errors.Join(err, sent()))
	wantBytes(t, got, append(want, "end"...))
}
