package co_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/nettrap"
	"github.com/collage/collage/internal/testutil/testlog"
)

func TestLossEndsCallsOnBothSides(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"", secret} {
		for name, harm := range map[string]func(*nettrap.Proxy){"cut": (*nettrap.Proxy).Cut, "frozen": (*nettrap.Proxy).Freeze} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				var log testlog.Log
				p := proxied(t, co.Config{PeerTimeout: short, Secret: key, Logger: log.Logger()}, co.Config{PeerTimeout: short, Secret: key})
				started, ended := handleHang(p.server)
				sides := []func(co.EventKind) co.Event{watch(t, p.client), watch(t, p.server)}
				done := goCall(bounded(t), p.toServer, 0)
				receive(t, started)
				harm(p.proxy)

				err := receive(t, done)
				wantError(t, err, co.ErrPeerLost, `"server"`)
				if errors.Is(err, net.ErrClosed) {
					t.Errorf("%v passes for a Close on this side", err)
				}
				receive(t, ended)
				for _, next := range sides {
					next(co.Joined)
					wantError(t, next(co.Lost).Err, co.ErrPeerLost)
				}
				wantError(t, echo.Send(bounded(t), nil, p.toServer), co.ErrPeerLost)
				if log.Await(bounded(t), "peer lost") == "" || len(p.client.Peers()) > 0 {
					t.Errorf("logged %q, with %d peers left", log.Lines(""), len(p.client.Peers()))
				}
			})
		}
	}
}

func TestHeartbeatsFollowTheShorterTimeout(t *testing.T) {
	t.Parallel()
	p := proxied(t, co.Config{PeerTimeout: time.Hour}, co.Config{PeerTimeout: short})
	for e := range p.server.Events(within(t, 3*short)) {
		if e.Kind != co.Joined {
			t.Fatalf("an idle peer was %v: %v", e.Kind, e.Err)
		}
	}
	next := watch(t, p.server)
	next(co.Joined)
	p.proxy.Freeze()
	wantError(t, next(co.Lost).Err, co.ErrPeerLost, "silent for 400ms")
	if len(p.client.Peers()) != 1 {
		t.Error("the patient side gave up too")
	}

	// The side that still believes in the old link takes a new one, or learns that it is dead.
	p.proxy.Thaw()
	fresh, err := p.server.Connect(bounded(t), p.client.Addr())
	must(t, err)
	wantEcho(t, fresh)
}

func TestCloseDeliversOverASlowLink(t *testing.T) {
	t.Parallel()
	p := proxied(t, co.Config{}, co.Config{})
	next, numbers := watch(t, p.server), handleNotes(p.server, 0)
	p.proxy.Throttle(8 << 20)
	sendMixed(t, p.toServer, 50)
	must(t, p.client.Close())
	next(co.Joined)
	next(co.Left)
	wantNotes(t, numbers, 50)
}

func TestCloseGivesUpOnAFrozenPeer(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"", secret} {
		p := proxied(t, co.Config{PeerTimeout: short, Secret: key}, co.Config{PeerTimeout: time.Hour, Secret: key})
		payload := noise(16 << 20)
		// The link stays alive however long Send takes, and is too slow to take much of the payload.
		p.proxy.Throttle(1 << 20)
		must(t, echo.Send(bounded(t), payload, p.toServer))
		p.proxy.Freeze()
		must(t, receive(t, background(p.client.Close)))
	}
}

func TestCloseWakesBlockedCalls(t *testing.T) {
	t.Parallel()
	for _, what := range []string{"node", "peer"} {
		p := direct(t, co.Config{}, co.Config{Limits: co.Limits{Queue: 1}})
		ctx := bounded(t)
		started, _ := handleHang(p.server)
		handleNotes(p.server, 0)
		fill(t, p.toServer, 0)
		send := background(func() error { return note.Send(ctx, numbered{}, p.toServer) })
		call := goCall(ctx, p.toServer, 0)
		receive(t, started)

		closer := map[string]func() error{"node": p.client.Close, "peer": p.toServer.Close}[what]
		must(t, closer())
		must(t, closer())
		wantError(t, receive(t, send), net.ErrClosed)
		wantError(t, receive(t, call), net.ErrClosed)
		wantError(t, errorOf(echo.Call(ctx, p.toServer, nil)), net.ErrClosed)
	}
}

func TestCloseWakesConnect(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	n, ctx, address := start(t, co.Config{}), bounded(t), silent.Addr().String()
	done := background(func() error { return errorOf(n.Connect(ctx, address)) })
	conn, err := silent.Accept()
	must(t, err)
	defer conn.Close()
	wantError(t, errorOf(n.Connect(within(t, 20*time.Millisecond), address)), context.DeadlineExceeded, address)

	must(t, n.Close())
	wantError(t, receive(t, done), net.ErrClosed)
	wantError(t, errorOf(n.Connect(ctx, address)), net.ErrClosed)
	wantError(t, errorOf(n.ConnectID(ctx, co.ID{1})), net.ErrClosed)
}

func TestCallerLearnsThatTheCalledNodeClosed(t *testing.T) {
	p := direct(t, co.Config{}, co.Config{})
	started, _ := handleHang(p.server)
	done := goCall(bounded(t), p.toServer, 0)
	receive(t, started)
	must(t, p.server.Close())
	wantError(t, receive(t, done), co.ErrPeerLost, "goodbye")
}

func TestHandlerThatEndsItsNodeStillAnswers(t *testing.T) {
	p := direct(t, co.Config{}, co.Config{})
	started := make(chan none)
	hang.Handle(p.server, func(ctx context.Context, _ *co.Peer, _ []byte) (none, error) {
		close(started)
		return <-ctx.Done(), nil
	})
	done := goCall(bounded(t), p.toServer, 0)
	receive(t, started)
	must(t, p.server.Close())
	must(t, receive(t, done))
}

func TestClosedPeerComesBackAsANewOne(t *testing.T) {
	p := direct(t, co.Config{}, co.Config{})
	sides := []func(co.EventKind) co.Event{watch(t, p.client), watch(t, p.server)}
	for range 20 {
		must(t, p.toServer.Close())
		fresh, err := p.client.Connect(bounded(t), p.server.Addr())
		must(t, err)
		if fresh == p.toServer {
			t.Fatal("got the closed peer again")
		}
		wantEcho(t, fresh)
		p.toServer = fresh
		for _, next := range sides {
			next(co.Joined)
			next(co.Left)
		}
	}
}
