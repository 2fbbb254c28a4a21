package multicast_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/testlog"
	"github.com/collage/collage/multicast"
)

const secret = "a secret for the tests, of more than 32 characters"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bounded turns a hang into a failure.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	t.Cleanup(cancel)
	return ctx
}

// anyGroup is on the loopback interface, at a port that no other test has.
const anyGroup = "rsp://239.255.42.44:0?interface=lo"

// gather joins members one after another.
func gather(t *testing.T, count int, address string, cfg connection.Config) []*multicast.Group {
	t.Helper()
	members := make([]*multicast.Group, count)
	for i := range members {
		members[i] = join(t, address, cfg)
		address = members[i].Description().String()
	}
	return members
}

// collect reads until one of g's streams has brought len(want) bytes, and compares them.
// It is for groups with one writer.
func collect(ctx context.Context, g *multicast.Group, want []byte) error {
	ctx, cancel := context.WithCancel(ctx)
	var readers sync.WaitGroup
	defer readers.Wait()
	defer cancel()
	result := make(chan error, 1)
	for {
		stream, err := g.Accept(ctx)
		if err != nil {
			select {
			case err = <-result:
			default:
			}
			return err
		}
		context.AfterFunc(ctx, func() { _ = stream.SetReadDeadline(time.Unix(1, 0)) })
		readers.Go(func() {
			r := bufio.NewReader(stream)
			if _, err := r.Peek(1); err == nil {
				select {
				case result <- expect(r, want):
				default:
				}
				cancel()
			}
		})
	}
}

// transfer sends size bytes from the first member, and checks them at each of the others.
func transfer(t *testing.T, members []*multicast.Group, size int) {
	t.Helper()
	ctx, want := bounded(t), noise(1, size)
	var readers sync.WaitGroup
	defer readers.Wait()
	for i, g := range members[1:] {
		readers.Go(func() {
			if err := collect(ctx, g, want); err != nil {
				t.Errorf("reader %d: %v", i+1, err)
			}
		})
	}
	write(t, members[0], want)
	must(t, members[0].Flush(ctx))
}

func join(t *testing.T, address string, cfg connection.Config) *multicast.Group {
	t.Helper()
	if cfg.Logger == nil {
		cfg.Logger = new(testlog.Log).Logger()
	}
	g, err := multicast.Join(bounded(t), address, cfg)
	must(t, err)
	t.Cleanup(func() { must(t, g.Close()) })
	return g
}

func write(t *testing.T, g *multicast.Group, p []byte) {
	t.Helper()
	must(t, g.SetWriteDeadline(time.Now().Add(40*time.Second)))
	if n, err := g.Write(p); err != nil || n != len(p) {
		t.Fatalf("wrote %d of %d bytes: %v", n, len(p), err)
	}
}

func accept(t *testing.T, g *multicast.Group) connection.Connection {
	t.Helper()
	stream, err := g.Accept(bounded(t))
	must(t, err)
	must(t, stream.SetReadDeadline(time.Now().Add(40*time.Second)))
	return stream
}

// noise is the same for a seed in every process.
func noise(seed byte, size int) []byte {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(p)
	return p
}

// expect reads len(want) bytes and compares them.
func expect(r io.Reader, want []byte) error {
	got := make([]byte, len(want))
	if n, err := io.ReadFull(r, got); err != nil {
		return fmt.Errorf("read %d of %d bytes: %w", n, len(want), err)
	}
	if !bytes.Equal(got, want) {
		return fmt.Errorf("the %d bytes that came are not those written", len(want))
	}
	return nil
}

// await polls for what has no event to wait on, such as a counter.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	ctx := bounded(t)
	tick := time.NewTicker(2 * time.Millisecond)
	defer tick.Stop()
	for !done() {
		select {
		case <-tick.C:
		case <-ctx.Done():
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
