package co_test

import (
	"context"
	"crypto/rand"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/testlog"
	"github.com/collage/collage/internal/testutil/waittest"
)

type grant struct {
	token *co.Token
	err   error
}

// lineUp returns once the peer has a request for its token.
func lineUp(ctx context.Context, t *testing.T, p *co.Peer) chan grant {
	t.Helper()
	ctx, waiting := waittest.Watch(ctx)
	granted, returned := make(chan grant, 1), make(chan none)
	go func() {
		defer close(returned)
		token, err := p.AcquireToken(ctx)
		granted <- grant{token, err}
	}()
	select {
	case <-waiting:
	case <-returned:
	}
	wantEcho(t, p)
	return granted
}

func acquire(t *testing.T, p *co.Peer) *co.Token {
	t.Helper()
	token, err := p.AcquireToken(bounded(t))
	must(t, err)
	return token
}

func sender(t *testing.T, to *co.Node) *co.Peer {
	t.Helper()
	p, err := start(t, co.Config{}).Connect(bounded(t), to.Addr())
	must(t, err)
	return p
}

func TestTokenGoesInOrderAndSkipsWhoGaveUp(t *testing.T) {
	t.Parallel()
	server := start(t, co.Config{})
	a, b := sender(t, server), sender(t, server)
	held := acquire(t, a)
	impatient, giveUp := context.WithCancel(bounded(t))
	quitter := lineUp(impatient, t, b)
	var line []chan grant
	for _, p := range []*co.Peer{b, a, a, b} {
		line = append(line, lineUp(bounded(t), t, p))
	}
	giveUp()
	failed := receive(t, quitter)
	wantError(t, failed.err, context.Canceled, "send token")
	failed.token.Release()

	for i := range line {
		wantEcho(t, a)
		wantEcho(t, b)
		for _, later := range line[i:] {
			if len(later) > 0 {
				t.Fatalf("two hold the token before turn %d", i)
			}
		}
		held.Release()
		held.Release()
		g := receive(t, line[i])
		must(t, g.err)
		held = g.token
	}
}

func TestReleaseFollowsTheHoldersData(t *testing.T) {
	t.Parallel()
	const size = 2 << 20
	p := proxied(t, co.Config{}, co.Config{})
	handleNotes(p.server, 1)
	held := acquire(t, p.toServer)
	next := lineUp(bounded(t), t, sender(t, p.server))
	p.proxy.Throttle(10 << 20)
	must(t, note.Send(bounded(t), numbered{Padding: noise(size)}, p.toServer))
	held.Release()
	must(t, receive(t, next).err)
	if got := p.proxy.Up(); got < size {
		t.Errorf("the token passed on after %d of %d bytes", got, size)
	}
}

func TestLossFreesTheTokenAndTheLine(t *testing.T) {
	t.Parallel()
	var log testlog.Log
	p := proxied(t, co.Config{Logger: log.Logger()}, co.Config{Logger: log.Logger()})
	held := acquire(t, p.toServer)
	lost := lineUp(bounded(t), t, p.toServer)
	other := sender(t, p.server)
	next := lineUp(bounded(t), t, other)
	p.proxy.Cut()
	wantError(t, receive(t, lost).err, co.ErrPeerLost)
	must(t, receive(t, next).err)
	held.Release()

	closed := lineUp(bounded(t), t, other)
	must(t, other.Close())
	wantError(t, receive(t, closed).err, net.ErrClosed)
	acquire(t, sender(t, p.server))
}

func TestGrantThatCrossesACancel(t *testing.T) {
	t.Parallel()
	p := proxied(t, co.Config{}, co.Config{})
	p.proxy.Freeze()
	wantError(t, errorOf(p.toServer.AcquireToken(within(t, 20*time.Millisecond))), context.DeadlineExceeded)
	p.proxy.Thaw() // the server grants, and then reads the cancel
	acquire(t, p.toServer)
}

func TestTokenHasOneHolderAmongImpatientSenders(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 4)
	var holders atomic.Int32
	var senders sync.WaitGroup
	for _, n := range nodes[1:] {
		p := cotest.Peer(t, n, nodes[0])
		senders.Go(func() {
			for i := range 200 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*5*time.Microsecond)
				if token, err := p.AcquireToken(ctx); err == nil {
					if holders.Add(1) != 1 {
						t.Error("two hold the token")
					}
					_, _ = echo.Call(ctx, p, nil) // holds it for a moment
					holders.Add(-1)
					token.Release()
				}
				cancel()
			}
		})
	}
	senders.Wait()
	acquire(t, cotest.Peer(t, nodes[1], nodes[0]))
}

func TestTokenLineIsBounded(t *testing.T) {
	t.Parallel()
	p := direct(t, co.Config{}, co.Config{})
	held := acquire(t, p.toServer)
	ctx, results := bounded(t), make(chan error, 1024)
	for range cap(results) {
		go func() {
			token, err := p.toServer.AcquireToken(ctx)
			token.Release()
			results <- err
		}()
	}
	wantError(t, receive(t, results), co.ErrOverloaded, "1024 places")
	held.Release()
	for range cap(results) - 1 {
		must(t, receive(t, results))
	}
}

// noise returns bytes that no compression shortens.
func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b)
	return b
}

func TestReleaseFollowsDataThroughAGroup(t *testing.T) {
	t.Parallel()
	const size = 2 << 20
	cfg := co.Config{Listen: []string{conntest.Group(t) + "&bandwidth=100Mbit"}}
	app := start(t, cfg)
	cfg.Join = []string{app.Addr()}
	var tiles []*co.Peer
	for range 2 {
		tile := start(t, cfg)
		handleNotes(tile, 1)
		tiles = append(tiles, cotest.Peer(t, app, tile))
	}
	for ctx, poll := bounded(t), time.Tick(time.Millisecond); app.Stats().Groups[0].Peers < len(tiles); <-poll {
		must(t, ctx.Err())
	}
	held := acquire(t, tiles[0])
	must(t, note.Send(bounded(t), numbered{Padding: noise(size)}, tiles...))
	held.Release()
	acquire(t, tiles[0])
	if g := app.Stats().Groups[0]; g.Evictions > 0 {
		t.Skip("the machine is so busy that a reader was evicted, and got unicast")
	} else if g.BytesSent < size {
		t.Errorf("the token passed on after %d of %d bytes", g.BytesSent, size)
	}
}
