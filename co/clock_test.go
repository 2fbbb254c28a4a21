package co_test

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
)

func wantOffset(t *testing.T, p *co.Peer, want time.Duration) {
	t.Helper()
	c, err := p.Clock(bounded(t))
	must(t, err)
	// The slack is for a thread that is preempted between reading its two clocks.
	if c.RoundTrip < 0 || (c.Offset-want).Abs() > c.RoundTrip/2+20*time.Millisecond {
		t.Fatalf("got %+v, want an offset of %v", c, want)
	}
	if ahead := time.Until(c.Now()); (ahead - c.Offset).Abs() > time.Second {
		t.Fatalf("Now is %v ahead, with %+v", ahead, c)
	}
}

func TestClockRightAfterConnecting(t *testing.T) {
	t.Parallel()
	p := direct(t, co.Config{PeerTimeout: time.Hour}, co.Config{PeerTimeout: time.Hour}) // no heartbeat helps
	wantOffset(t, p.toServer, 0)
	wantOffset(t, p.toClient, 0)
	must(t, p.client.Close())
	wantError(t, errorOf(p.toServer.Clock(bounded(t))), net.ErrClosed, "server")
}

// answerPing answers the next ping as a node whose wall clock is ahead.
func answerPing(t *testing.T, conn net.Conn, started time.Time, ahead time.Duration) {
	t.Helper()
	for {
		header := make([]byte, wire.HeaderSize)
		must(t, errorOf(io.ReadFull(conn, header)))
		kind, size := wire.ParseHeader(header)
		fields := make([]byte, size)
		must(t, errorOf(io.ReadFull(conn, fields)))
		if kind == wire.KindPing {
			now := time.Now()
			pong := wire.Fields(fields).Int(int64(now.Sub(started))).Int(now.Add(ahead).UnixNano())
			must(t, errorOf(conn.Write(frame(wire.KindPong, pong))))
			return
		}
	}
}

func TestClockOfAPeerThatIsSetWrong(t *testing.T) {
	t.Parallel()
	n, started := start(t, co.Config{PeerTimeout: time.Second}), time.Now()
	next := watch(t, n)
	control := handMade(t, n)[0]
	peer := next(co.Joined).Peer
	wantError(t, errorOf(peer.Clock(within(t, time.Millisecond))), context.DeadlineExceeded, "hand-made")

	for range 4 {
		answerPing(t, control, started, time.Hour)
	}
	must(t, errorOf(control.Write(frame(wire.KindPong, wire.Fields{}.Int(1<<62).Int(0).Int(0))))) // answers no ping
	wantOffset(t, peer, time.Hour)

	for range 2 { // the first has been taken by the time of the second ping
		answerPing(t, control, started, -time.Minute)
	}
	wantOffset(t, peer, -time.Minute)
}

func TestClockOfAPeerThatIsLost(t *testing.T) {
	t.Parallel()
	n := start(t, co.Config{})
	next := watch(t, n)
	conns := handMade(t, n)
	peer, ctx := next(co.Joined).Peer, bounded(t)
	done := background(func() error { return errorOf(peer.Clock(ctx)) })
	for _, conn := range conns {
		must(t, conn.Close())
	}
	wantError(t, receive(t, done), co.ErrPeerLost)
}
