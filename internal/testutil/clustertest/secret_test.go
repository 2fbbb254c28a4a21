package clustertest_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/multicast"
	"github.com/collage/collage/object"
)

// bulk is too large for a link's control connection, and fits a default socket buffer.
const bulk = 48 << 10

var (
	// Each of these gets a marker. The first are also sent through a group.
	grouped = []string{"node name", "small commit", "large commit", "send"}
	carried = slices.Concat(grouped, []string{"object name", "command name", "request", "reply", "barrier name", "barrier value"})
)

func newSecret() string { return rand.Text() + rand.Text() }

func start(t *testing.T, cfg co.Config) *co.Node {
	t.Helper()
	cfg.PeerTimeout, cfg.Logger = time.Minute, slog.New(slog.DiscardHandler)
	n, err := co.Start(bounded(t), cfg)
	must(t, err)
	t.Cleanup(func() { _ = n.Close() })
	return n
}

type scene struct {
	Small string
	Large []byte
}

// A tapped cluster is an application and three tiles, of which two are in its group.
type tapped struct {
	*testing.T
	markers      map[string]string
	links, group tap
	drain        func()

	nodes    []*co.Node // the application first
	barriers []*barrier.Barrier
	command  co.Command[string, string]
	heard    chan string
	sent     scene
	master   *object.Master
	got      [3]scene
	replicas []*object.Replica
}

func newTapped(t *testing.T, transport, secret string) *tapped {
	c := &tapped{T: t, markers: map[string]string{}, heard: make(chan string, 3)}
	for _, what := range carried {
		c.markers[what] = rand.Text()
	}
	ctx, group, m := bounded(t), conntest.Group(t), c.markers
	c.drain = c.group.overhear(t, group)
	c.command = co.NewCommand[string, string](m["command name"])

	listen := []string{transport + "://127.0.0.1:0", group}
	app := start(t, co.Config{Name: m["node name"], Secret: secret, Listen: listen})
	c.command.Handle(app, func(_ context.Context, _ *co.Peer, request string) (string, error) {
		if request != m["request"] {
			return "", errors.New("the request differs")
		}
		return m["reply"], nil
	})
	var err error
	c.master, err = object.Register(app, &c.sent, object.Name(m["object name"]))
	must(t, err)
	swap, err := barrier.New(app, 4, barrier.Name(m["barrier name"]))
	must(t, err)
	c.nodes, c.barriers = []*co.Node{app}, []*barrier.Barrier{swap}

	for i, listen := range [][]string{listen, listen, listen[:1]} {
		tile := start(t, co.Config{Name: m["node name"], Secret: secret, Listen: listen, Join: []string{c.links.proxy(t, app.Addr())}})
		c.command.Handle(tile, func(_ context.Context, _ *co.Peer, s string) (string, error) { c.heard <- s; return "", nil })
		replica, err := object.Map(ctx, tile, object.Named(m["object name"]), &c.got[i])
		must(t, err)
		swap, err := barrier.Map(ctx, tile, object.Named(m["barrier name"]))
		must(t, err)
		c.nodes, c.barriers, c.replicas = append(c.nodes, tile), append(c.barriers, swap), append(c.replicas, replica)
	}
	return c
}

func (c *tapped) commit(ctx context.Context, s scene) {
	c.sent = s
	v, err := c.master.Commit(ctx)
	must(c.T, err)
	for i, r := range c.replicas {
		_, err := r.Sync(ctx, v)
		if must(c.T, err); c.got[i].Small != s.Small || !bytes.Equal(c.got[i].Large, s.Large) {
			c.Fatalf("replica %d differs", i)
		}
	}
}

// talk sends the markers that are not names, and checks that they arrive.
func (c *tapped) talk() {
	ctx, m, app := bounded(c.T), c.markers, c.nodes[0]
	await(c.T, "two tiles to hear the group", func() bool { return app.Stats().Groups[0].Peers == 2 })

	// Noise keeps compression from hiding the marker, and copies outlast a datagram's end.
	large := make([]byte, bulk)
	_, _ = rand.Read(large) // never fails
	for at := 0; at < bulk; at += bulk / 4 {
		copy(large[at:], m["large commit"])
	}
	c.commit(ctx, scene{Small: m["small commit"]})
	c.commit(ctx, scene{Large: large})
	c.commit(ctx, scene{})

	must(c.T, c.command.Send(ctx, m["send"], app.Peers()...))
	for _, tile := range c.nodes[1:] {
		select {
		case s := <-c.heard:
			if s != m["send"] {
				c.Fatalf("a tile was sent %q", s)
			}
		case <-ctx.Done():
			c.Fatal("a send did not arrive")
		}
		reply, err := c.command.Call(ctx, tile.Peers()[0], m["request"])
		if must(c.T, err); reply != m["reply"] {
			c.Fatalf("the reply is %q", reply)
		}
	}

	var all sync.WaitGroup
	for _, b := range c.barriers {
		all.Go(func() {
			_, values, err := barrier.Gather(ctx, b, m["barrier value"])
			if err != nil || len(values) != len(c.barriers) || values[0].Value != m["barrier value"] {
				c.Errorf("gathered %v: %v", values, err)
			}
		})
	}
	all.Wait()
	c.drain()
}

func (c *tapped) readable(in *tap, of []string) []string {
	return slices.DeleteFunc(slices.Clone(of), func(what string) bool { return !in.holds(c.markers[what]) })
}

// tries allows for a busy machine, where the tap loses datagrams or a tile falls back to unicast.
const tries = 20

func TestASecretHidesAllTraffic(t *testing.T) {
	for _, transport := range []string{"tcp", "quic"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			c := newTapped(t, transport, newSecret())
			const enough = 3 * bulk
			for i := 0; i < 3 || i < tries && c.group.size() < enough; i++ {
				c.talk()
			}
			for name, in := range map[string]*tap{"the links": &c.links, "the group": &c.group} {
				if in.size() < enough {
					t.Errorf("only %d bytes were recorded on %s, so traffic went past the tap", in.size(), name)
				}
				if found := c.readable(in, carried); len(found) > 0 {
					t.Errorf("readable on %s: %q", name, found)
				}
			}
		})
	}
}

// This shows that the taps would find a leak. QUIC has no plaintext to show it with.
func TestWithoutASecretTheTapsReadEverything(t *testing.T) {
	t.Parallel()
	c := newTapped(t, "tcp", "")
	for i := 0; i < tries && len(c.readable(&c.group, grouped)) < len(grouped) || i == 0; i++ {
		c.talk()
	}
	if found := c.readable(&c.links, carried); !slices.Equal(found, carried) {
		t.Errorf("found %q on the links, want %q", found, carried)
	}
	if found := c.readable(&c.group, grouped); !slices.Equal(found, grouped) {
		t.Errorf("found %q in the group, want %q", found, grouped)
	}
}

func TestAStrangerCannotJoin(t *testing.T) {
	for _, transport := range []string{"tcp", "quic"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			ctx, secret, listen := bounded(t), newSecret(), []string{transport + "://127.0.0.1:0"}
			member := start(t, co.Config{Secret: secret, Listen: listen})
			for name, other := range map[string]string{"no secret": "", "another secret": newSecret()} {
				stranger := start(t, co.Config{Secret: other, Listen: listen})
				for _, pair := range [][2]*co.Node{{stranger, member}, {member, stranger}} {
					if _, err := pair[0].Connect(ctx, pair[1].Addr()); err == nil || ctx.Err() != nil {
						t.Errorf("with %s: got %v, want a refusal", name, err)
					}
				}
			}
			if joined := member.Stats().Joined; joined != 0 {
				t.Errorf("%d strangers joined", joined)
			}
			start(t, co.Config{Secret: secret, Join: []string{member.Addr()}})
		})
	}
}

func TestAStrangersDatagramsAreNotDelivered(t *testing.T) {
	for name, other := range map[string]string{"no secret": "", "another secret": newSecret()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, address, secret := bounded(t), conntest.Group(t), newSecret()
			join := func(secret string) *multicast.Group {
				g, err := multicast.Join(ctx, address, connection.Config{Secret: secret, Logger: slog.New(slog.DiscardHandler)})
				must(t, err)
				t.Cleanup(func() { _ = g.Close() })
				return g
			}
			// pass checks that the first stream of to is that of from.
			pass := func(from, to *multicast.Group) (size uint64) {
				await(t, "the two to meet", func() bool { return from.Stats().Members > 0 && to.Stats().Members > 0 })
				sent := rand.Text()
				_, err := io.WriteString(from, sent)
				must(t, err)
				stream, err := to.Accept(ctx)
				must(t, err)
				must(t, stream.SetReadDeadline(time.Now().Add(30*time.Second)))
				got := make([]byte, len(sent))
				if _, err := io.ReadFull(stream, got); err != nil || string(got) != sent {
					t.Fatalf("read %q, want %q: %v", got, sent, err)
				}
				return uint64(len(sent))
			}
			member := join(secret)
			pass(join(other), join(other)) // a stranger needs a reader, or it sends no data
			size := pass(join(secret), member)
			if s := member.Stats(); s.Members != 1 || s.BytesReceived != size || s.Dropped == 0 {
				t.Errorf("got %+v, want one other member, its %d bytes, and the strangers' datagrams dropped", s, size)
			}
		})
	}
}
