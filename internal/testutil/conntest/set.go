package conntest

import (
	"errors"
	"io"
	"net"
	"runtime"
	"testing"

	"github.com/collage/collage/connection"
)

func newSet(t *testing.T) *connection.Set {
	t.Helper()
	s := connection.NewSet()
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func (f *fixture) expect(t *testing.T, s *connection.Set, kind connection.EventKind) connection.Event {
	t.Helper()
	e, err := s.Select(f.ctx)
	must(t, err)
	if e.Kind != kind {
		t.Fatalf("got a %v event (%v), want %v", e.Kind, e.Err, kind)
	}
	return e
}

// Each connection has one Connected, all its bytes in order, and one Disconnected.
func testSetEvents(t *testing.T, f *fixture) {
	const clients, size = 3, 300 << 10
	s := newSet(t)
	must(t, s.AddListener(f.listener))
	for i := range byte(clients) {
		sent := sendAndClose(f.dial(t), append([]byte{i}, Pattern(i, size)...))
		t.Cleanup(func() { must(t, sent()) })
	}
	defer s.Close() // frees the senders after a failure
	streams := map[connection.Connection][]byte{}
	for ended := 0; ended < clients; {
		e, err := s.Select(f.ctx)
		must(t, err)
		got, known := streams[e.Conn]
		if known == (e.Kind == connection.Connected) {
			t.Fatalf("a %v event came out of order", e.Kind)
		}
		streams[e.Conn] = append(got, e.Data...)
		if e.Kind != connection.Disconnected {
			continue
		}
		wantError(t, "the stream", e.Err, io.EOF)
		if len(got) == 0 {
			t.Fatal("a connection ended without its bytes")
		}
		wantBytes(t, got[1:], Pattern(got[0], size))
		if s.Remove(e.Conn) {
			t.Error("an ended connection was still in the set")
		}
		delete(streams, e.Conn)
		ended++
	}
}

// A stream goes in and out of a set while it flows, and stays whole.
func testSetRemove(t *testing.T, f *fixture) {
	a, b := f.pair(t)
	want := Pattern(2, 2<<20)
	half := make(chan struct{})
	sent := background(func() error {
		_, err := a.Write(want)
		select {
		case <-half: // until then a has to read
		case <-f.ctx.Done():
		}
		return errors.Join(err, a.Close())
	})
	s := newSet(t)
	var got []byte
	for len(got) < len(want)/2 {
		must(t, s.Add(b))
		if s.Add(b) == nil {
			t.Fatal("a connection was added twice")
		}
		e := f.expect(t, s, connection.Data)
		if !s.Remove(b) || s.Remove(b) {
			t.Fatal("Remove must succeed once")
		}
		got = append(got, e.Data...) // still valid

		// With no Select, all that the set reads has to come back.
		must(t, s.Add(b))
		exchange(t, b, a, "gives the set time to read")
		runtime.Gosched()
		s.Remove(b)
		p := make([]byte, 1000)
		n, err := b.Read(p)
		must(t, err)
		got = append(got, p[:n]...)
	}
	close(half)
	rest, err := io.ReadAll(b)
	must(t, errors.Join(err, sent()))
	wantBytes(t, append(got, rest...), want)
}

func testSetClose(t *testing.T, f *fixture) {
	s := newSet(t)
	_, closed := f.pair(t)
	must(t, s.Add(closed))
	must(t, closed.Close())
	wantError(t, "a connection closed in the set", f.expect(t, s, connection.Disconnected).Err, net.ErrClosed)

	keptPeer, kept := f.pair(t)
	peer, member := f.pair(t)
	must(t, errors.Join(s.Add(kept), s.Add(member), s.AddListener(f.listener)))
	blocked := background(func() error {
		_, err := s.Select(f.ctx)
		return err
	})
	exchange(t, member, peer, "a member can write")
	s.Remove(kept)
	must(t, errors.Join(s.Close(), s.Close()))

	wantError(t, "a blocked Select", blocked(), net.ErrClosed)
	wantError(t, "Add", s.Add(kept), net.ErrClosed)
	wantError(t, "AddListener", s.AddListener(f.listener), net.ErrClosed)
	_, err := f.listener.Accept(f.ctx)
	wantError(t, "the set's listener", err, net.ErrClosed)
	_, err = peer.Read(make([]byte, 1))
	wantError(t, "a member's peer", err, io.EOF)
	exchange(t, keptPeer, kept, "a removed connection stays open")
}
