// Package conntest is the conformance suite that every transport passes.
package conntest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/connection"
)

// Secret is a valid secret for tests.
const Secret = "a secret for tests: 0123456789abcdef" //nolint:gosec // guards nothing

// patience bounds every wait, so that a fault fails a test and does not hang it.
const patience = 20 * time.Second

// Run checks the transport behind address, on which it listens several times, one after
// the other. Calls with different addresses (or port 0) may run in parallel.
func Run(t *testing.T, address string, cfg connection.Config) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(*testing.T, *fixture)
	}{
		{"NetConn", testNetConn},
		{"Descriptions", testDescriptions},
		{"DialBeforeAccept", testDialBeforeAccept},
		{"Context", testContext},
		{"ListenerClose", testListenerClose},
		{"ConnectionClose", testConnectionClose},
		{"CloseLosesNoByte", testCloseLosesNoByte},
		{"WriteTimeoutLosesNoByte", testWriteTimeout},
		{"TryWrite", testTryWrite},
		{"SetEvents", testSetEvents},
		{"SetRemove", testSetRemove},
		{"SetClose", testSetClose},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, newFixture(t, address, cfg)) })
	}
}

// Pair returns the two ends of a new connection through address. They close with the test.
func Pair(t *testing.T, address string, cfg connection.Config) (dialled, accepted connection.Connection) {
	t.Helper()
	return newFixture(t, address, cfg).pair(t)
}

// Pattern returns n bytes that depend only on seed, and in which a shift shows.
func Pattern(seed byte, n int) []byte {
	p := make([]byte, n)
	for done := copy(p, noise()[int(seed)*251:]); done < n; {
		done += copy(p[done:], noise())
	}
	return p
}

// noise is made once, as random bytes are slow under the race detector.
// Its length is a prime, so that no lost buffer is a whole number of periods.
var noise = sync.OnceValue(func() []byte {
	p := make([]byte, 100_003)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
})

type fixture struct {
	ctx      context.Context
	cfg      connection.Config
	listener connection.Listener
	address  string
}

func newFixture(t *testing.T, address string, cfg connection.Config) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	start, started := context.WithCancel(ctx)
	defer started() // which must not end the listener
	l, err := connection.Listen(start, address, cfg)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return &fixture{ctx: ctx, cfg: cfg, listener: l, address: l.Description().String()}
}

func (f *fixture) dial(t *testing.T) connection.Connection {
	t.Helper()
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel() // which must not end the connection
	c, err := connection.Dial(ctx, f.address, f.cfg)
	must(t, err)
	return own(t, c)
}

func (f *fixture) accept(t *testing.T) connection.Connection {
	t.Helper()
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	c, err := f.listener.Accept(ctx)
	must(t, err)
	return own(t, c)
}

func (f *fixture) pair(t *testing.T) (dialled, accepted connection.Connection) {
	t.Helper()
	return f.dial(t), f.accept(t)
}

func own(t *testing.T, c connection.Connection) connection.Connection {
	t.Helper()
	watchdog := time.AfterFunc(patience, func() { _ = c.Close() })
	t.Cleanup(func() {
		watchdog.Stop()
		_ = c.SetWriteDeadline(time.Now())
		_ = c.Close()
	})
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, call string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s returned %v, want %v", call, err, want)
	}
}

func wantBytes(t *testing.T, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Errorf("got %d bytes that differ from the %d sent", len(got), len(want))
	}
}

func exchange(t *testing.T, from, to net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(from, text)
	must(t, err)
	got := make([]byte, len(text))
	_, err = io.ReadFull(to, got)
	must(t, err)
	wantBytes(t, got, []byte(text))
}

// background runs call, and returns what waits for its error.
func background(call func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return func() error { return <-done }
}

func sendAndClose(c net.Conn, p []byte) (wait func() error) {
	return background(func() error {
		_, err := c.Write(p)
		return errors.Join(err, c.Close())
	})
}

// fill writes to a peer that is not reading until a Write times out, and returns what was counted.
func fill(t *testing.T, c net.Conn) []byte {
	t.Helper()
	var sent []byte
	for seed := byte(0); len(sent) < 128<<20; seed++ {
		p := Pattern(seed, 512<<10)
		must(t, c.SetWriteDeadline(time.Now().Add(20*time.Millisecond)))
		n, err := c.Write(p)
		if sent = append(sent, p[:n]...); err != nil {
			wantError(t, "Write", err, os.ErrDeadlineExceeded)
			return sent
		}
	}
	t.Fatal("128 MiB were taken for a peer that does not read")
	return nil
}
