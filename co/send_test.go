package co_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/waittest"
)

// sendMixed sends notes on both sides of the size at which they change connection.
func sendMixed(t *testing.T, to *co.Peer, count int) {
	t.Helper()
	ctx, random, padding := bounded(t), rand.New(rand.NewPCG(1, 2)), noise(large)
	for i := range count {
		size := []int{0, 10, 1000, 32<<10 - random.IntN(40), large}[random.IntN(5)]
		must(t, note.Send(ctx, numbered{i, padding[:size]}, to))
	}
}

// fill sends notes until one finds no room, and returns how many were taken.
func fill(t *testing.T, to *co.Peer, size int) int {
	t.Helper()
	padding := noise(size)
	for i := range 1000 {
		ctx, cancel := context.WithCancel(bounded(t))
		ctx, waiting := waittest.Watch(ctx)
		sent := background(func() error { return note.Send(ctx, numbered{i, padding}, to) })
		var err error
		select {
		case err = <-sent:
		case <-waiting: // the time counts from here, as a busy machine may be slow to begin
			time.AfterFunc(200*time.Millisecond, cancel)
			err = receive(t, sent)
		}
		if cancel(); err != nil {
			wantError(t, err, context.Canceled, `"note"`)
			return i
		}
	}
	t.Fatal("Send never waited")
	return 0
}

func TestSendsKeepTheirOrderWithAnyWindow(t *testing.T) {
	for _, queue := range []int64{1, 100 << 10, 0} {
		cfg := co.Config{Limits: co.Limits{Queue: queue}}
		p := direct(t, cfg, cfg)
		numbers := handleNotes(p.server, 500)
		sendMixed(t, p.toServer, 500)
		wantNotes(t, numbers, 500)
	}
}

func TestStalledHandlerBoundsMemoryAndNothingElse(t *testing.T) {
	t.Parallel()
	const window = 1 << 20
	for _, size := range []int{8 << 10, large} {
		p := direct(t, co.Config{PeerTimeout: short}, co.Config{PeerTimeout: short, Limits: co.Limits{Queue: window}})
		numbers := handleNotes(p.server, 0)
		taken := fill(t, p.toServer, size)
		if held := taken * size; held > window || held < window/2 {
			t.Fatalf("%d bytes were taken into a window of %d", held, window)
		}
		// Without heartbeats, this wait would end with the peer's loss.
		wantError(t, note.Send(within(t, 2*short), numbered{-1, make([]byte, size)}, p.toServer), context.DeadlineExceeded)
		wantEcho(t, p.toServer)

		last := background(func() error { return note.Send(bounded(t), numbered{taken, make([]byte, size)}, p.toServer) })
		wantNotes(t, numbers, taken+1)
		must(t, receive(t, last))
	}
}

func TestSendToManyPassesOverStalledAndGonePeers(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 4, func(_ int, cfg *co.Config) { cfg.Limits.Queue = 64 << 10 })
	stalled, gone, well := cotest.Peer(t, nodes[0], nodes[1]), cotest.Peer(t, nodes[0], nodes[2]), cotest.Peer(t, nodes[0], nodes[3])
	handleNotes(nodes[1], 0)
	fill(t, stalled, large)
	must(t, gone.Close())
	numbers := handleNotes(nodes[3], 1)

	err := note.Send(within(t, 200*time.Millisecond), numbered{}, stalled, gone, well)
	wantError(t, err, context.DeadlineExceeded, `"node1"`)
	wantError(t, err, co.ErrPeerLost, `"node2"`)
	if strings.Contains(err.Error(), "node3") {
		t.Fatalf("the healthy peer was left out: %v", err)
	}
	wantNotes(t, numbers, 1)
}

func TestSmallCallOvertakesLargeSend(t *testing.T) {
	t.Parallel()
	const size = 16 << 20
	p := proxied(t, co.Config{}, co.Config{})
	numbers := handleNotes(p.server, 2)
	p.proxy.Throttle(1 << 20)
	must(t, note.Send(bounded(t), numbered{0, noise(size)}, p.toServer))
	must(t, note.Send(bounded(t), numbered{Number: 1}, p.toServer))
	for range 10 {
		wantEcho(t, p.toServer)
	}
	if up := p.proxy.Up(); up > size/2 || len(numbers) > 0 {
		t.Fatalf("the calls were answered after %d bytes and %d notes", up, len(numbers))
	}
	p.proxy.Throttle(0)
	wantNotes(t, numbers, 2)
}

func TestEverySendThatSucceededSurvivesAConcurrentClose(t *testing.T) {
	for range 20 {
		p := direct(t, co.Config{}, co.Config{})
		numbers := handleNotes(p.server, 1<<16)
		ctx, underWay := bounded(t), make(chan none)
		var sent atomic.Int64
		var senders sync.WaitGroup
		for range 4 {
			senders.Go(func() {
				for range 1000 {
					if err := note.Send(ctx, numbered{}, p.toServer); err != nil {
						if errors.Is(err, context.DeadlineExceeded) {
							t.Error(err)
						}
						return
					}
					if sent.Add(1) == 100 {
						close(underWay)
					}
				}
			})
		}
		receive(t, underWay)
		must(t, p.client.Close())
		senders.Wait()
		for range sent.Load() {
			receive(t, numbers)
		}
	}
}
