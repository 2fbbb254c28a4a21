// Package fuzz checks that nothing a peer sends after its handshake harms a node or its other peers.
package fuzz

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/klauspost/compress/s2"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
)

// The lanes of a link.
const (
	control = iota
	bulk
)

// farHandle is the handle of everything that a fake claims to have.
const farHandle = 7

// A fake is a peer that speaks the protocol by hand. Kinds are written as in doc/internals/protocol.md.
type fake struct {
	id      uuid.UUID
	lanes   [2]connection.Connection
	readers sync.WaitGroup
	hosting atomic.Bool // it answers lookups and joins as a master would
	marker  int64

	mu      sync.Mutex
	seen    map[wire.Kind]int
	pongs   map[int64]bool
	down    bool
	changed chan struct{}
}

func dialFake(ctx context.Context, t *testing.T, n *co.Node, features uint64) *fake {
	f := &fake{
		id: uuid.New(), marker: 0x5eed << 40,
		seen: map[wire.Kind]int{}, pongs: map[int64]bool{}, changed: make(chan struct{}, 1),
	}
	hello := wire.Hello{
		Features: 1<<(wire.Queues+1) - 1 | wire.FeatureBlocks | features, Node: f.id, Session: uuid.New(),
		Name: "fake", Timeout: time.Minute, Message: 1 << 20, Window: 1 << 20,
	}
	for lane := range f.lanes {
		conn, err := connection.Dial(ctx, n.Addr(), connection.Config{})
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		f.lanes[lane], hello.Bulk = conn, lane == bulk
		must(t, errorOf(conn.Write(append(wire.Preamble(), hello.Frame()...))))
		must(t, errorOf(wire.ReadHello(conn)))
		if lane == control {
			must(t, errorOf(conn.Write(wire.Proceed.Frame())))
			must(t, errorOf(wire.ReadVerdict(conn)))
		}
	}
	for _, conn := range f.lanes {
		must(t, conn.SetReadDeadline(time.Time{}))
		f.readers.Go(func() { f.read(conn) })
	}
	t.Cleanup(f.close)
	return f
}

func (f *fake) close() {
	for _, conn := range f.lanes {
		_ = conn.Close()
	}
	f.readers.Wait()
}

func (f *fake) send(lane int, kind wire.Kind, payload []byte) {
	_, _ = f.lanes[lane].Write(wire.AppendFrame(nil, kind, payload, nil)) // the node may have ended the link
}

func (f *fake) note(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

func (f *fake) read(conn io.Reader) {
	defer f.note(func() { f.down = true })
	for header := make([]byte, wire.HeaderSize); ; {
		if _, err := io.ReadFull(conn, header); err != nil {
			return
		}
		kind, size := wire.ParseHeader(header)
		payload := make([]byte, size)
		if _, err := io.ReadFull(conn, payload); err != nil || kind == wire.KindGoodbye {
			return
		}
		r := wire.Read(payload)
		if f.hosting.Load() {
			f.host(kind, r)
		}
		f.note(func() {
			if f.seen[kind]++; kind == wire.KindPong {
				f.pongs[r.Int()] = true
			}
		})
	}
}

// host gives the answers that let the node map what the fake claims to have.
func (f *fake) host(kind wire.Kind, r wire.Reader) {
	number := r.Uint()
	switch kind {
	case 0x0101:
		_, _, _ = r.Bool(), r.Uint(), r.Bool()
		name := r.Text()
		kinds := map[string]int{"far object": 2, "far barrier": 3, "far queue": 4}
		// Status 0 leaves the query open for a script's answers.
		f.send(control, 0x0102, fields(number, 0, f.id, 0, 1, 0, kinds[name], uuid.New(), name, farHandle))
	case 0x0301:
		f.send(control, 0x0306, fields(number, 1, snapshot))
	case 0x030C:
		_, _ = r.Bool(), r.Bool()
		f.send(control, 0x030D, fields(r.Uint(), 1, 0, 0, 2, 0, 0, 0, 0, snapshot))
	case 0x0410:
		f.send(control, 0x0414, fields(number, 0, 0, int64(1e6), int64(0), 0))
		f.send(control, 0x0415, fields(number, 1, 1, 1, 2, 1, 0, round(0, 0), 0))
		f.send(control, 0x0406, fields(number, 1, 1, 2))
	case 0x040B:
		f.send(control, 0x040D, fields(number, farHandle))
		fallthrough
	case 0x0401:
		f.send(control, 0x0406, fields(number, 1, 1, 2))
	case 0x0501:
		f.send(control, 0x0505, fields(number))
	}
}

// await waits until cond holds under f.mu, and reports false if the link ends first.
func (f *fake) await(t *testing.T, what string, cond func() bool) bool {
	t.Helper()
	for timeout := time.After(patience); ; {
		f.mu.Lock()
		ok, down := cond(), f.down
		f.mu.Unlock()
		if ok || down {
			return ok
		}
		select {
		case <-f.changed:
		case <-timeout:
			t.Fatalf("the node neither ended the link nor sent %s", what)
		}
	}
}

// settle waits until the node has taken all that was sent, and reports whether the link is still up.
func (f *fake) settle(t *testing.T) bool {
	t.Helper()
	for lane := range f.lanes {
		f.marker++
		f.send(lane, wire.KindPing, wire.Fields{}.Int(f.marker))
		if !f.await(t, "a pong", func() bool { return f.pongs[f.marker] }) {
			return false
		}
	}
	return true
}

// fields encodes numbers, signed numbers (int64), ids and texts. A []byte goes as it is.
func fields(values ...any) (f wire.Fields) {
	for _, v := range values {
		switch v := v.(type) {
		case int:
			f = f.Count(v)
		case uint64:
			f = f.Uint(v)
		case int64:
			f = f.Int(v)
		case uuid.UUID:
			f = f.ID(v)
		case string:
			f = f.Text(v)
		default:
			f = append(f, v.([]byte)...)
		}
	}
	return f
}

func compress(block []byte) []byte {
	return s2.Encode(nil, block) //nolint:staticcheck // the protocol's blocks are S2
}
