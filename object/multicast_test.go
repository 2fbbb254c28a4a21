package object_test

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/netlabtest"
	"github.com/collage/collage/internal/testutil/nettrap"
	"github.com/collage/collage/internal/testutil/testlog"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
)

// heardBy waits until that many peers are known to hear n's group. No event tells of it.
func heardBy(t *testing.T, n *co.Node, peers int) {
	t.Helper()
	ctx := bounded(t)
	for poll := time.Tick(time.Millisecond); n.Stats().Groups[0].Peers != peers; <-poll {
		if ctx.Err() != nil {
			t.Fatalf("%d peers hear the group, not %d", n.Stats().Groups[0].Peers, peers)
		}
	}
}

// wall is an application and its tiles, each linked through a proxy that counts the unicast bytes.
type wall struct {
	app     *co.Node
	tiles   []*co.Node
	proxies []*nettrap.Proxy
}

func newWall(t *testing.T, cfg co.Config, tiles int) *wall {
	cfg.Listen = []string{conntest.Group(t)}
	w := &wall{app: start(t, cfg)}
	for range tiles {
		tile, proxy := behind(t, w.app, cfg)
		w.tiles, w.proxies = append(w.tiles, tile), append(w.proxies, proxy)
	}
	heardBy(t, w.app, tiles)
	return w
}

func (w *wall) wentOutOnce(t *testing.T, size int) {
	t.Helper()
	g := w.app.Stats().Groups[0]
	if g.Evictions > 0 {
		t.Skip("the machine is so busy that a reader was evicted, and rightly got unicast")
	}
	if g.BytesSent < uint64(size) {
		t.Errorf("%d bytes went through the group, of %d", g.BytesSent, size)
	}
	for i, proxy := range w.proxies {
		if proxy.Down() > int64(size/10) {
			t.Errorf("tile %d got %d bytes by unicast", i, proxy.Down())
		}
	}
}

func TestACommitGoesOutOnceToThoseInTheGroup(t *testing.T) {
	for name, secret := range map[string]string{"plain": "", "secret": conntest.Secret} {
		t.Run(name, func(t *testing.T) {
			w := newWall(t, co.Config{Secret: secret}, 3)
			outsider := start(t, co.Config{Secret: secret, Join: []string{w.app.Addr()}})
			var sent frame
			m := register(t, w.app, &sent)
			got := make([]frame, 4)
			var replicas []*object.Replica
			for i, n := range append(w.tiles, outsider) {
				replicas = append(replicas, mapped(t, n, m.Ref(), &got[i]))
			}
			sent.Pixels = conntest.Pattern(1, 3<<20)
			count(t, m, &sent, 100)
			_ = w.app.Close()
			for i, r := range replicas {
				if syncs(t, r, 101, 101); got[i].Number != 100 || !bytes.Equal(got[i].Pixels, sent.Pixels) {
					t.Errorf("replica %d differs", i)
				}
			}
			w.wentOutOnce(t, len(sent.Pixels))
		})
	}
}

func TestReplicasThatMapTogetherShareASnapshot(t *testing.T) {
	w := newWall(t, co.Config{}, 3)
	var sent frame
	m := register(t, w.app, &sent)
	// They wait for a version that is not made yet, so they are sure to be served together.
	var waits []func() error
	got := make([]frame, len(w.tiles))
	ref := m.Ref().At(2)
	for i, tile := range w.tiles {
		before := w.proxies[i].Down()
		waits = append(waits, later(func() error { _, err := object.Map(bounded(t), tile, ref, &got[i]); return err }))
		for poll := time.Tick(time.Millisecond); w.proxies[i].Down() == before; {
			<-poll
		}
		for range 3 { // each follows the subscription on the same connection
			if _, err := object.Fetch(bounded(t), tile, m.Ref(), &frame{}); err != nil {
				t.Fatal(err)
			}
		}
	}
	sent.Pixels = conntest.Pattern(1, 3<<20)
	commit(t, m)
	for i, wait := range waits {
		if err := wait(); err != nil || !bytes.Equal(got[i].Pixels, sent.Pixels) {
			t.Errorf("replica %d differs, or %v", i, err)
		}
	}
	w.wentOutOnce(t, len(sent.Pixels))
}

// The large commit fits the group's window, and would take minutes to leave it.
func TestASmallCommitOvertakesALargeOneThatIsStillInTheWindow(t *testing.T) {
	cfg := co.Config{Listen: []string{conntest.Group(t) + "&bandwidth=100kbit&mtu=576"}, PeerTimeout: time.Second}
	app := start(t, cfg)
	cfg.Join = []string{app.Addr()}
	var large, small frame
	largeMaster, smallMaster := register(t, app, &large), register(t, app, &small)
	var largeReplica, smallReplica *object.Replica
	for range 2 {
		tile := start(t, cfg)
		largeReplica, smallReplica = mapped(t, tile, largeMaster.Ref(), &frame{}), mapped(t, tile, smallMaster.Ref(), &frame{})
	}
	heardBy(t, app, 2)
	large.Pixels = randomPixels(1, 2<<20)
	commit(t, largeMaster)
	waittest.Eventually(t, "the large one is written", func() bool {
		g := app.Stats().Groups[0]
		return uint64(g.Window)+g.BytesSent >= 2<<20 || g.Evictions > 0 // its start may be acknowledged by then
	})
	small.Number++
	commit(t, smallMaster)
	if _, err := smallReplica.Sync(bounded(t), object.Next); err != nil {
		t.Fatal(err)
	}
	if app.Stats().Groups[0].Evictions > 0 {
		t.Skip("the machine is so busy that a reader was evicted, and rightly got unicast")
	}
	if v, err := largeReplica.Sync(bounded(t), object.Head); err != nil || v != 1 {
		t.Errorf("the large object is at version %d, %v", v, err)
	}
}

func TestSendsGoOutOnceAndKeepTheirOrder(t *testing.T) {
	const sends = 200
	w := newWall(t, co.Config{}, 2)
	show := co.NewCommand[frame, struct{}]("show")
	size := func(i int) int { return []int{10, 200_000, 0}[i%3] }
	results := make(chan error, len(w.tiles))
	for _, tile := range w.tiles {
		next := 0
		show.Handle(tile, func(_ context.Context, _ *co.Peer, f frame) (struct{}, error) {
			if f.Number != next || len(f.Pixels) != size(next) {
				results <- fmt.Errorf("send %d of %d bytes came in place of %d", f.Number, len(f.Pixels), next)
			} else if next++; next == sends {
				results <- nil
			}
			return struct{}{}, nil
		})
	}
	peers := []*co.Peer{cotest.Peer(t, w.app, w.tiles[0]), cotest.Peer(t, w.app, w.tiles[1])}
	for i := range sends {
		if err := show.Send(bounded(t), frame{Number: i, Pixels: randomPixels(1, size(i))}, peers...); err != nil {
			t.Fatal(err)
		}
	}
	for range w.tiles {
		if err := <-results; err != nil {
			t.Fatal(err)
		}
	}
	w.wentOutOnce(t, sends/3*200_000)
}

func TestNetlabReplicasSeeEveryVersionWhileTheGroupComesAndGoes(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "4", "--loss", "1") {
		return
	}
	block := func(host int, on bool) {
		script := "delete table inet deaf"
		if on {
			script = "add table inet deaf; add chain inet deaf in { type filter hook prerouting priority 0; }; add rule inet deaf in meta l4proto udp drop"
		}
		if out, err := netlabtest.Command(host, "nft", script).CombinedOutput(); err != nil {
			t.Fatalf("nft: %v: %s", err, out)
		}
	}
	block(4, true)
	var log testlog.Log
	nodes := make([]*co.Node, 4)
	for i := range nodes {
		netlabtest.On(t, i+1, func() {
			cfg := co.Config{Insecure: true, Listen: []string{"tcp://" + netlabtest.IP(i+1) + ":0", "rsp://239.255.42.43:4243?interface=eth0"}}
			if i == 0 {
				cfg.Logger = log.Logger()
			}
			if nodes[i] = start(t, cfg); i > 0 {
				if _, err := nodes[i].Connect(bounded(t), nodes[0].Addr()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	sent := frame{Pixels: make([]byte, 100_000)}
	m := register(t, nodes[0], &sent)
	var followers []func() error
	for _, n := range nodes[1:] {
		var got frame
		r := mapped(t, n, m.Ref(), &got)
		followers = append(followers, later(func() error {
			for want := make([]byte, len(sent.Pixels)); got.Title != "last"; {
				v, err := r.Sync(bounded(t), object.Next)
				if fill(want, got.Number/4); err != nil || got.Number != int(v)-1 || !bytes.Equal(got.Pixels, want) {
					return fmt.Errorf("version %d has number %d, or other pixels, or %w", v, got.Number, err)
				}
			}
			return nil
		}))
	}
	step := func() {
		sent.Number++
		fill(sent.Pixels, sent.Number/4) // three small versions to a large one
		commit(t, m)
	}
	commitUntil := func(what string, cond func() bool) {
		ctx := bounded(t)
		for frames := time.Tick(5 * time.Millisecond); !cond(); <-frames {
			if step(); ctx.Err() != nil {
				t.Fatal("gave up waiting until " + what)
			}
		}
	}
	hearing := func(n int) func() bool { return func() bool { return nodes[0].Stats().Groups[0].Peers == n } }

	commitUntil("the deaf tile is warned of", func() bool { return len(log.Lines("does not hear")) > 0 && hearing(2)() })
	block(4, false)
	commitUntil("it hears", hearing(3))
	if warnings := log.Lines(""); len(warnings) != 1 {
		t.Errorf("logged %q", warnings)
	}
	for host := 2; host <= 3; host++ {
		block(host, true)
		commitUntil("a tile falls back", hearing(2))
		block(host, false)
		commitUntil("it is back", hearing(3))
	}
	sent.Title = "last"
	step()
	for _, wait := range followers {
		if err := wait(); err != nil {
			t.Error(err)
		}
	}
}
