package connection_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/transport/poll"
)

func newSet(t *testing.T) *connection.Set {
	t.Helper()
	s := connection.NewSet()
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func next(t *testing.T, s *connection.Set) connection.Event {
	t.Helper()
	e, err := s.Select(bounded(t))
	must(t, err)
	return e
}

// inBubble runs test where synctest.Wait tells that the set has read all it is going to.
func inBubble(t *testing.T, test func(*testing.T, *connection.Set)) {
	t.Helper()
	t.Setenv("CO_PORTABLE", "1")
	synctest.Test(t, func(t *testing.T) { test(t, newSet(t)) })
}

func topUp(t *testing.T, c net.Conn) int {
	t.Helper()
	n, err := poll.TryWrite(c, make([]byte, 1<<20))
	must(t, err)
	synctest.Wait()
	return n
}

func TestBusyConnectionsTakeTurns(t *testing.T) {
	inBubble(t, func(t *testing.T, s *connection.Set) {
		const members, rounds = 4, 10
		peers := map[connection.Connection]net.Conn{}
		for range members {
			peer, c := conntest.Pair(t, "pipe://", plain)
			must(t, s.Add(c))
			peers[c] = peer
			topUp(t, peer)
		}
		turns := map[connection.Connection]int{}
		for i := range members * rounds {
			c := next(t, s).Conn
			if turns[c]++; turns[c] != i/members+1 {
				t.Fatalf("event %d is a connection's turn %d", i, turns[c])
			}
			topUp(t, peers[c])
		}
	})
}

func TestReadAheadIsBounded(t *testing.T) {
	inBubble(t, func(t *testing.T, s *connection.Set) {
		peer, c := conntest.Pair(t, "pipe://", plain)
		topUp(t, peer)
		must(t, s.Add(c))
		synctest.Wait()
		if ahead := topUp(t, peer) + topUp(t, peer); ahead != 64<<10 {
			t.Errorf("the set read %d bytes ahead", ahead)
		}
	})
}

func TestRemoveGivesBackWhatWasReadAhead(t *testing.T) {
	inBubble(t, func(t *testing.T, s *connection.Set) {
		peer, c := conntest.Pair(t, "pipe://", plain)
		want := conntest.Pattern(1, 100<<10)
		must(t, s.Add(c))
		var got []byte
		for _, part := range [][]byte{want[:10], want[10:20]} { // so that the ring wraps
			_, err := peer.Write(part)
			must(t, err)
			synctest.Wait()
			got = append(got, next(t, s).Data...)
		}
		_, err := peer.Write(want[20:])
		must(t, errors.Join(err, peer.Close()))
		synctest.Wait()
		s.Remove(c)
		rest, err := io.ReadAll(c)
		if got = append(got, rest...); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %d bytes that differ from the %d sent, %v", len(got), len(want), err)
		}
	})
}

func TestForeignConnectionGetsALastEvent(t *testing.T) {
	inBubble(t, func(t *testing.T, s *connection.Set) {
		peer, inner := conntest.Pair(t, "pipe://", plain)
		c, want := &foreign{inner}, conntest.Pattern(1, 100<<10)
		must(t, s.Add(c))
		var got []byte
		for _, part := range [][]byte{want[:10], want[10:20]} { // moves the ring's head
			_, err := peer.Write(part)
			must(t, err)
			got = append(got, next(t, s).Data...)
		}
		_, err := peer.Write(want[20:])
		must(t, err)
		synctest.Wait()
		s.Remove(c)

		last := next(t, s)
		if last.Kind != connection.Data || last.Conn != c {
			t.Fatalf("got a %v event", last.Kind)
		}
		rest := make([]byte, len(want))
		n, err := c.Read(rest)
		must(t, err)
		if got = append(append(got, last.Data...), rest[:n]...); !bytes.Equal(got, want) {
			t.Errorf("got %d bytes that differ from the %d sent", len(got), len(want))
		}
		_, err = s.Select(bounded(t))
		wantError(t, err, context.DeadlineExceeded)
	})
}

func TestAddRefuses(t *testing.T) {
	type uncomparable struct {
		connection.Connection
		_ []byte
	}
	s := newSet(t)
	_, c := conntest.Pair(t, "127.0.0.1:0", plain)
	wantError(t, s.Add(nil), nil, "nil")
	wantError(t, s.Add(uncomparable{Connection: c}), nil, "comparable")
	must(t, s.Add(c))
	wantError(t, newSet(t).Add(c), nil, "in a set already")
	l := listen(t, "pipe://", plain)
	must(t, s.AddListener(l))
	wantError(t, s.AddListener(l), nil, "already")
}

type brokenListener struct{ connection.Listener }

var errBroken = errors.New("broken")

func (brokenListener) Accept(context.Context) (connection.Connection, error) { return nil, errBroken }

func TestAFailedListenerIsReportedOnce(t *testing.T) {
	s := newSet(t)
	must(t, s.AddListener(brokenListener{listen(t, "pipe://faulty", plain)}))
	_, err := s.Select(bounded(t))
	wantError(t, err, errBroken, "pipe://faulty")
	l := listen(t, "pipe://", plain)
	must(t, s.AddListener(l))
	for range 100 { // more than the set accepts ahead of Select
		dial(t, l, plain)
	}
	for range 100 {
		if e := next(t, s); e.Kind != connection.Connected {
			t.Fatalf("got a %v event", e.Kind)
		}
	}
}

// Its socket stays open while the spool waits for the peer, and so tells the set nothing.
func TestAStalledTLSConnectionLeavesWhenClosed(t *testing.T) {
	conntest.BothPaths(t, func(t *testing.T) {
		s := newSet(t)
		peer, c := conntest.Pair(t, unixAddress(socketPath(t)), secret)
		must(t, s.Add(c))
		_, err := peer.Write([]byte("x"))
		must(t, err)
		next(t, s)
		must(t, c.SetWriteDeadline(time.Now().Add(50*time.Millisecond)))
		for p := make([]byte, 1<<20); err == nil; {
			_, err = c.Write(p)
		}
		must(t, c.Close())
		wantError(t, next(t, s).Err, net.ErrClosed)
	})
}
