package co_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/testutil/nettrap"
	"github.com/collage/collage/internal/testutil/testlog"
)

func addressFor(t *testing.T, transport string) string {
	switch transport {
	case "tcp6":
		l, err := net.Listen("tcp", "[::1]:0")
		if err != nil {
			t.Skip("no IPv6 on loopback:", err)
		}
		must(t, l.Close())
		return "tcp://[::1]:0"
	case "unix":
		dir, err := os.MkdirTemp("", "co") // t.TempDir is too long for a socket
		must(t, err)
		t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
		return "unix://" + filepath.ToSlash(filepath.Join(dir, "s"))
	case "pipe":
		return "pipe://" + uuid.NewString()
	default:
		return "tcp://127.0.0.1:0"
	}
}

func TestHealthyLifeOnEveryTransport(t *testing.T) {
	for _, transport := range []string{"tcp4", "tcp6", "unix", "pipe"} {
		for mode, key := range map[string]string{"plain": "", "secret": secret} {
			for path, portable := range map[string]string{"native": "0", "portable": "1"} {
				t.Run(transport+"/"+mode+"/"+path, func(t *testing.T) {
					t.Setenv("CO_PORTABLE", portable)
					testHealthyLife(t, addressFor(t, transport), key)
				})
			}
		}
	}
}

func testHealthyLife(t *testing.T, address, key string) {
	var log testlog.Log
	server := start(t, co.Config{Listen: []string{address}, Secret: key, Logger: log.Logger()})
	next := watch(t, server)
	client := start(t, co.Config{
		Name: "tile", Labels: map[string]string{"row": "2"}, Join: []string{server.Addr()}, Secret: key, Logger: log.Logger(),
	})
	if len(server.Peers()) != 1 || len(client.Peers()) != 1 {
		t.Fatalf("after Start, the server has %d peers and the client %d", len(server.Peers()), len(client.Peers()))
	}
	toClient, toServer := next(co.Joined).Peer, client.Peers()[0]
	if toClient.ID() != client.ID() || toClient.Name() != "tile" || toClient.Labels()["row"] != "2" {
		t.Errorf("the client is known as %v %q %v", toClient.ID(), toClient.Name(), toClient.Labels())
	}
	for _, size := range []int{1, 32 << 10, 3 << 20} {
		want := make([]byte, size)
		rand.Read(want)
		for _, p := range []*co.Peer{toServer, toClient} {
			if got, err := echo.Call(bounded(t), p, want); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("echo of %d bytes: got %d, %v", size, len(got), err)
			}
		}
	}

	numbers := handleNotes(server, 100)
	sendMixed(t, toServer, 100)
	must(t, client.Close())
	wantNotes(t, numbers, 100)
	if next(co.Left).Peer != toClient {
		t.Error("another peer left")
	}
	wantError(t, errorOf(echo.Call(bounded(t), toClient, nil)), co.ErrPeerLost, `"tile"`, "goodbye")
	must(t, server.Close())
	if lines := log.Lines(""); len(lines) > 0 {
		t.Errorf("healthy nodes logged %q", lines)
	}
}

func TestSimultaneousDialsMakeOneLink(t *testing.T) {
	var log testlog.Log
	for range 100 {
		nodes := []*co.Node{start(t, co.Config{Logger: log.Logger()}), start(t, co.Config{Logger: log.Logger()})}
		ctx := bounded(t)
		events := nodes[0].Events(ctx)
		next := watch(t, nodes[1])
		var peers [4]*co.Peer
		var errs [4]error
		var dials sync.WaitGroup
		for i := range peers {
			dials.Go(func() { peers[i], errs[i] = nodes[i%2].Connect(ctx, nodes[1-i%2].Addr()) })
		}
		dials.Wait()
		for i, p := range peers {
			must(t, errs[i])
			if list := nodes[i%2].Peers(); len(list) != 1 || list[0] != p {
				t.Fatalf("Connect returned %p, and the peers are %v", p, list)
			}
			wantEcho(t, p)
		}
		must(t, nodes[0].Close())
		next(co.Joined)
		next(co.Left)
		if all := slices.Collect(events); len(all) != 1 || all[0].Kind != co.Joined {
			t.Fatalf("got events %v", all)
		}
		must(t, nodes[1].Close())
	}
	if lines := log.Lines(""); len(lines) > 0 {
		t.Errorf("logged %q", lines)
	}
}

func TestConnectID(t *testing.T) {
	ctx := bounded(t)
	hub := start(t, co.Config{})
	a, b := start(t, co.Config{Join: []string{hub.Addr()}}), start(t, co.Config{Join: []string{hub.Addr()}})
	p, err := a.ConnectID(ctx, b.ID())
	must(t, err)
	if again, err := a.ConnectID(ctx, b.ID()); again != p || p.ID() != b.ID() {
		t.Errorf("got another peer, or %v", err)
	}
	unknown := uuid.New()
	wantError(t, errorOf(a.ConnectID(ctx, unknown)), fault.ErrNotFound, unknown.String())
	wantError(t, errorOf(a.ConnectID(ctx, a.ID())), nil, "not another node's id")
	wantError(t, errorOf(a.Connect(ctx, a.Addr())), nil, "this node's own")
	must(t, ctx.Err())
	must(t, hub.Close())
	wantEcho(t, p)
}

func TestConnectIDOutlastsAFrozenPeer(t *testing.T) {
	t.Parallel()
	p := proxied(t, co.Config{PeerTimeout: short}, co.Config{})
	p.proxy.Freeze()
	ctx := bounded(t)
	wantError(t, errorOf(p.client.ConnectID(ctx, uuid.New())), fault.ErrNotFound)
	must(t, ctx.Err())
}

func TestJoinWaitsForItsListenerAndRedials(t *testing.T) {
	address := addressFor(t, "unix")
	_, err := co.Start(within(t, 50*time.Millisecond), co.Config{Join: []string{address}})
	wantError(t, err, context.DeadlineExceeded, address)

	var client *co.Node
	started := background(func() (err error) {
		client, err = co.Start(bounded(t), co.Config{Join: []string{addressFor(t, "pipe"), address}})
		return err
	})
	select {
	case err := <-started:
		t.Fatalf("Start returned %v with nobody to join", err)
	case <-time.After(50 * time.Millisecond):
	}
	server := start(t, co.Config{Listen: []string{address}})
	must(t, receive(t, started))
	defer client.Close()
	next := watch(t, client)
	old := next(co.Joined).Peer

	must(t, server.Close())
	next(co.Left)
	server = start(t, co.Config{Listen: []string{address}})
	fresh := next(co.Joined).Peer
	if fresh.ID() != server.ID() {
		t.Error("joined another node")
	}
	wantEcho(t, fresh)
	wantError(t, errorOf(echo.Call(bounded(t), old, nil)), co.ErrPeerLost)
}

func TestJoinRedialsACutLink(t *testing.T) {
	server := start(t, co.Config{})
	proxy := nettrap.New(t, server.Addr())
	next := watch(t, start(t, co.Config{Join: []string{proxy.Addr()}}))
	for range 3 {
		wantEcho(t, next(co.Joined).Peer)
		proxy.Cut()
		next(co.Lost)
	}
	wantEcho(t, next(co.Joined).Peer)
}

func TestJoinPassesOverTheOwnAddress(t *testing.T) {
	list := []string{addressFor(t, "pipe")}
	first := start(t, co.Config{Listen: list, Join: list})
	wantEcho(t, cotest.Peer(t, first, start(t, co.Config{Join: list})))
}

func TestAListedNodeStartsOnceAnotherHasJoinedIt(t *testing.T) {
	list := []string{addressFor(t, "pipe"), "pipe://nobody"}
	started := make(chan error)
	go func() {
		first, err := co.Start(bounded(t), co.Config{Listen: list[:1], Join: list})
		if err == nil {
			t.Cleanup(func() { _ = first.Close() })
		}
		started <- err
	}()
	start(t, co.Config{Join: list})
	must(t, <-started)
}

func TestEventsBeginWithThePresentPeers(t *testing.T) {
	nodes := cotest.Cluster(t, 4)
	next := watch(t, nodes[0])
	for _, n := range nodes[1:] {
		if got := next(co.Joined).Peer; got.ID() != n.ID() || len(n.Peers()) != 3 {
			t.Errorf("got %s out of turn, or with %d peers", got.Name(), len(n.Peers()))
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	count := 0
	for range nodes[0].Events(ctx) {
		count++
		cancel()
	}
	cancel()
	if count != 1 {
		t.Errorf("got %d events, though the context ended at the first", count)
	}
}
