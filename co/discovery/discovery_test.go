package discovery

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/testutil/testlog"
	"github.com/collage/collage/internal/transport/mdns"
	"github.com/collage/collage/internal/transport/secure"
)

const secret = "0123456789abcdefghijklmnopqrstuvwxyz"

// must is for setup, which a test can't go on without.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// local is a cluster on loopback that no other test has.
func local() Config { return Config{Cluster: rand.Text(), Interfaces: []string{"127.0.0.1"}} }

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func patient(t *testing.T) context.Context { return within(t, 20*time.Second) }

func start(t *testing.T, cfg co.Config) *co.Node {
	n := must(co.Start(patient(t), cfg))
	t.Cleanup(func() { _ = n.Close() })
	return n
}

func awaitNodes(t *testing.T, b *Browser, count int) []Node {
	t.Helper()
	for ctx := patient(t); ; {
		if nodes := b.Nodes(); len(nodes) == count {
			return nodes
		}
		select {
		case <-b.Changed():
		case <-ctx.Done():
			t.Fatalf("found %v, want %d nodes", b.Nodes(), count)
		}
	}
}

func awaitPeer(t *testing.T, n, other *co.Node) {
	t.Helper()
	for e := range n.Events(patient(t)) {
		if e.Kind == co.Joined && e.Peer.ID() == other.ID() {
			return
		}
	}
	t.Fatal("the nodes did not meet")
}

// claimFalsely announces what no node stands behind, until the test ends.
func claimFalsely(t *testing.T, iface string, n Node) {
	link := must(mdns.Links([]string{iface}))[0]
	conn, r := must(mdns.Open(link)), must(mdns.NewResponder(must(n.service(link, 1))))
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer conn.Close()
		r.Run(t.Context(), conn)
	}()
	t.Cleanup(func() { <-done })
}

func TestBrowserSeesANodeComeAndGo(t *testing.T) {
	t.Parallel()
	cfg, labels := local(), map[string]string{"Row": "a=ü", "row": ""}
	b := must(Browse(cfg))
	defer b.Close()
	must(Announce(start(t, co.Config{}), local()))
	n := start(t, co.Config{Name: "tile.1 ü", Labels: labels, Secret: secret})
	a := must(Announce(n, cfg))
	if got, want := awaitNodes(t, b, 1)[0], (Node{cfg.Cluster, n.ID(), "tile.1 ü", n.Addrs(), labels}); !reflect.DeepEqual(got, want) {
		t.Errorf("found %+v, want %+v", got, want)
	}
	_, _ = a.Close(), a.Close()
	awaitNodes(t, b, 0)

	cfg.OmitLabels = true
	must(Announce(n, cfg))
	if got := awaitNodes(t, b, 1)[0]; got.Labels != nil {
		t.Errorf("found labels %v", got.Labels)
	}
	_ = n.Close()
	awaitNodes(t, b, 0)
}

func TestJoinFollowsANodeToItsNewPort(t *testing.T) {
	t.Parallel()
	var log testlog.Log
	cfg, node := local(), co.Config{Secret: secret, Logger: log.Logger()}
	first, second, tile := start(t, node), start(t, node), start(t, node)
	must(Announce(first, cfg))
	must(Announce(tile, cfg))
	if err := Join(patient(t), tile, cfg); err != nil {
		t.Fatal(err)
	}
	_ = tile.Peers()[0].Close()
	awaitPeer(t, tile, first)
	_ = first.Close()
	must(Announce(second, cfg))
	awaitPeer(t, tile, second)
	if lines := log.Lines(""); len(lines) > 0 {
		t.Errorf("healthy nodes logged %q", lines)
	}
}

func TestFalseAnnouncementsDoNotBlockTheTrueNode(t *testing.T) {
	t.Parallel()
	var log testlog.Log
	cfg, quiet := local(), co.Config{Secret: secret, Logger: slog.New(slog.DiscardHandler)}
	head, stranger := start(t, quiet), start(t, quiet)
	tile := start(t, co.Config{Secret: secret, Logger: log.Logger()})
	for range 30 { // the true id, at ports that never answer
		mute := must(net.Listen("tcp", "127.0.0.1:0"))
		defer mute.Close()
		claimFalsely(t, "127.0.0.1", Node{Cluster: cfg.Cluster, ID: head.ID(), Addrs: []string{"tcp://" + mute.Addr().String()}})
	}
	// A port that another cluster's node has taken over.
	claimFalsely(t, "127.0.0.1", Node{Cluster: cfg.Cluster, ID: uuid.New(), Name: "stale", Addrs: stranger.Addrs()})
	joined := make(chan error, 1)
	ctx := patient(t)
	go func() { joined <- Join(ctx, tile, cfg) }()
	if line := log.Await(ctx, "name=stale"); !strings.Contains(line, "another node") {
		t.Fatalf("logged %q", line)
	}
	must(Announce(head, cfg))
	if err := <-joined; err != nil {
		t.Fatal(err)
	}
	if peers := tile.Peers(); len(peers) != 1 || peers[0].ID() != head.ID() || len(stranger.Peers()) > 0 {
		t.Errorf("the tile has peers %v, and the stranger %v", peers, stranger.Peers())
	}
}

func TestFailuresAreLoggedOnceAndBounded(t *testing.T) {
	var log testlog.Log
	n := start(t, co.Config{Logger: log.Logger()})
	j, same := joiner{node: node.Of(n), warned: map[co.ID]bool{}}, Node{ID: uuid.New(), Name: "same"}
	for range 100 {
		j.fail(same, net.ErrClosed)
		j.fail(Node{ID: uuid.New()}, net.ErrClosed)
	}
	if once, all := len(log.Lines("same")), len(log.Lines("")); once != 1 || all != maxWarnings {
		t.Errorf("%d lines for one node, and %d in all", once, all)
	}
}

func TestJoinWithTheWrongSecretSaysSo(t *testing.T) {
	t.Parallel()
	var log testlog.Log
	cfg, head := local(), start(t, co.Config{Secret: secret, Logger: slog.New(slog.DiscardHandler)})
	must(Announce(head, cfg))
	ctx, cancel := context.WithCancel(patient(t))
	go func() { log.Await(ctx, "cannot join"); cancel() }()
	_, err := Start(ctx, co.Config{Secret: secret + "!", Logger: log.Logger()}, cfg)
	if !errors.Is(err, context.Canceled) || !errors.Is(err, secure.ErrRefused) || len(head.Peers()) > 0 {
		t.Errorf("got %v, and peers %v", err, head.Peers())
	}
}

func TestBadInput(t *testing.T) {
	many := map[string]string{}
	for i := range 10 {
		many[fmt.Sprint(i)] = strings.Repeat("x", 200)
	}
	lo := local().Interfaces
	for want, c := range map[string]struct {
		node co.Config
		cfg  Config
	}{
		"has no name":         {cfg: Config{Interfaces: lo}},
		"may take 63":         {cfg: Config{Cluster: strings.Repeat("c", 64), Interfaces: lo}},
		"printable text":      {cfg: Config{Cluster: "a\nb", Interfaces: lo}},
		`no interface "eth?"`: {cfg: Config{Cluster: "c", Interfaces: []string{"eth?"}}},
		"no IP address":       {co.Config{Listen: []string{"pipe://"}}, local()},
		`label "a=b"`:         {co.Config{Labels: map[string]string{"a=b": ""}}, local()},
		`label "long"`:        {co.Config{Labels: map[string]string{"long": strings.Repeat("x", 245)}}, local()},
		"may take 1100":       {co.Config{Labels: many}, local()},
	} {
		if _, err := Announce(start(t, c.node), c.cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	n := start(t, co.Config{})
	if err := Join(within(t, time.Millisecond), n, local()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Join of nobody: %v", err)
	}
	_ = n.Close()
	if _, err := Announce(n, local()); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Announce after Close: %v", err)
	}
	if err := Join(patient(t), n, local()); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Join after Close: %v", err)
	}
}
