package co_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/testutil/testlog"
)

// wantRefusal checks that Start fails by itself, and does not retry until its context ends.
func wantRefusal(t *testing.T, cfg co.Config, words ...string) {
	t.Helper()
	ctx := within(t, 4*time.Second)
	n, err := co.Start(ctx, cfg)
	if err == nil {
		must(t, n.Close())
	}
	wantError(t, err, nil, words...)
	if ctx.Err() != nil || cfg.Secret != "" && strings.Contains(err.Error(), cfg.Secret) {
		t.Errorf("retried, or told the secret: %v", err)
	}
}

func hostPort(n *co.Node) string { return strings.TrimPrefix(n.Addr(), "tcp://") }

func TestBadConfig(t *testing.T) {
	p := direct(t, co.Config{}, co.Config{})
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	for name, c := range map[string]struct {
		cfg   co.Config
		words []string
	}{
		"mistyped transport":     {co.Config{Join: []string{"tpc://127.0.0.1:1"}}, []string{"Join", "tpc"}},
		"mistyped port":          {co.Config{Listen: []string{"127.0.0.1:42x2"}}, []string{"Listen", "42x2"}},
		"no port":                {co.Config{Join: []string{"127.0.0.1"}}, []string{"no port"}},
		"unregistered transport": {co.Config{Join: []string{"rdma://" + hostPort(p.server)}}, []string{"import _", "collage/rdma"}},
		"port in use":            {co.Config{Listen: []string{"pipe://spare", p.server.Addr()}}, []string{"listen on " + p.server.Addr()}},
		"web server":             {co.Config{Join: []string{web.Listener.Addr().String()}}, []string{"HTTP", "not a Collage node"}},
		"short secret":           {co.Config{Secret: "hunter2"}, []string{"32"}},
		"timeout without a unit": {co.Config{PeerTimeout: 5}, []string{"PeerTimeout of 5ns"}},
		"huge labels":            {co.Config{Labels: map[string]string{"a": strings.Repeat("x", 20<<10)}}, []string{"Labels"}},
		"two faults":             {co.Config{PeerTimeout: -1, Limits: co.Limits{Queue: -1}}, []string{"PeerTimeout", "Limits.Queue"}},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, c.cfg, c.words...) })
	}
	wantError(t, errorOf(p.client.Connect(bounded(t), "tpc://127.0.0.1:1")), nil, "tpc")
	start(t, co.Config{Listen: []string{"pipe://spare"}}) // the failed Start let go of it
	wantEcho(t, p.toServer)
}

func TestSecretsThatDiffer(t *testing.T) {
	for name, c := range map[string]struct{ client, server, words string }{
		"wrong":       {strings.ToUpper(secret), secret, "wrong secret"},
		"client only": {secret, "", "has no secret"},
		"server only": {"", secret, "it has a secret or TLS, and this node has none"},
	} {
		t.Run(name, func(t *testing.T) {
			var log testlog.Log
			p := direct(t, co.Config{Secret: c.server}, co.Config{Secret: c.server, Logger: log.Logger()})
			wantRefusal(t, co.Config{Join: []string{p.server.Addr()}, Secret: c.client}, c.words, p.server.Addr())
			wantOneLine(t, p, &log, "secret")
		})
	}
}

// wantOneLine checks that a stranger cost the server one log line, and nothing else.
func wantOneLine(t *testing.T, p pair, log *testlog.Log, words string) {
	t.Helper()
	line := log.Await(bounded(t), words)
	wantEcho(t, p.toServer)
	if n := len(p.server.Peers()); n != 1 {
		t.Errorf("the server has %d peers", n)
	}
	must(t, p.server.Close())
	if lines := log.Lines(""); line == "" || len(lines) != 1 || strings.Contains(line, secret) {
		t.Errorf("want one line with %q, got %q", words, lines)
	}
}

func TestBrowserOnThePort(t *testing.T) {
	for key, words := range map[string]string{"": "speaks HTTP", secret: "browser"} {
		var log testlog.Log
		p := direct(t, co.Config{Secret: key}, co.Config{Secret: key, Logger: log.Logger()})
		browser := http.Client{Transport: &http.Transport{}}
		if page, err := browser.Get("http://" + hostPort(p.server)); err == nil {
			must(t, page.Body.Close())
			t.Fatal("got a page")
		}
		wantOneLine(t, p, &log, words)
	}
}

func dialRaw(t *testing.T, n *co.Node, first ...[]byte) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", hostPort(n))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	must(t, errorOf(conn.Write(bytes.Join(first, nil))))
	return conn
}

func TestAnotherProtocolVersion(t *testing.T) {
	future := append(wire.Preamble()[:4], 9, 0, 8, 0)
	var log testlog.Log
	p := direct(t, co.Config{}, co.Config{Logger: log.Logger()})
	if answer, err := io.ReadAll(dialRaw(t, p.server, future, make([]byte, 100))); err != nil || !bytes.Equal(answer, wire.Preamble()) {
		t.Errorf("the newer node was told %q, %v", answer, err)
	}
	wantOneLine(t, p, &log, "protocol version 9")

	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	go func() {
		if conn, err := l.Accept(); err == nil {
			defer conn.Close()
			_, _ = conn.Write(future)
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	wantRefusal(t, co.Config{Join: []string{l.Addr().String()}}, "protocol version 9", "this node version 1")
}

func TestSilentConnectionIsDropped(t *testing.T) {
	t.Parallel()
	var log testlog.Log
	p := direct(t, co.Config{}, co.Config{PeerTimeout: time.Second, Logger: log.Logger()})
	must(t, errorOf(io.ReadAll(dialRaw(t, p.server))))
	wantOneLine(t, p, &log, "did not finish the handshake")
}

// handMade sets a link to n up by hand, and returns its control and bulk connections.
func handMade(t *testing.T, n *co.Node) [2]net.Conn {
	t.Helper()
	hello := wire.Hello{Node: uuid.New(), Session: uuid.New(), Name: "hand-made", Timeout: time.Minute, Message: 1 << 20, Window: 1 << 20}
	control := dialRaw(t, n, wire.Preamble(), hello.Frame(), wire.Proceed.Frame())
	must(t, errorOf(wire.ReadHello(control)))
	must(t, errorOf(wire.ReadVerdict(control)))
	hello.Bulk = true
	bulk := dialRaw(t, n, wire.Preamble(), hello.Frame())
	must(t, errorOf(wire.ReadHello(bulk)))
	return [2]net.Conn{control, bulk}
}

func frame(kind wire.Kind, fields []byte) []byte { return wire.AppendFrame(nil, kind, fields, nil) }

func TestFramesAfterAGoodHandshake(t *testing.T) {
	t.Parallel()
	const kindSend = wire.CommandKinds + 5
	p := direct(t, co.Config{}, co.Config{Limits: co.Limits{Message: 1000, Queue: 1000}})
	next := watch(t, p.server)
	next(co.Joined)

	// A newer release may send kinds that this one does not know.
	for _, conn := range handMade(t, p.server) {
		for _, kind := range []wire.Kind{wire.LinkKinds + 99, wire.DirectoryKinds + 99, wire.CommandKinds + 99, 0x0f01, 0xffff} {
			must(t, errorOf(conn.Write(append(frame(kind, nil), frame(kind, []byte("\xff\xffnews"))...))))
		}
		must(t, errorOf(conn.Write(frame(wire.KindGoodbye, nil))))
	}
	next(co.Joined)
	next(co.Left)

	var flood []byte
	for i := range 100 {
		flood = append(flood, frame(kindSend, wire.Fields{}.Count(i+2).Text("note"))...)
	}
	for words, garbage := range map[string][]byte{
		"bytes":          []byte("these are no frames at all"),
		"malformed":      frame(kindSend, []byte{1, 100}),
		"without credit": flood,
	} {
		for lane := range 2 {
			must(t, errorOf(handMade(t, p.server)[lane].Write(garbage)))
			next(co.Joined)
			wantError(t, next(co.Lost).Err, co.ErrPeerLost, "hand-made", words)
		}
	}
	wantEcho(t, p.toServer)
}

func TestRandomFramesHarmNoOtherPeer(t *testing.T) {
	var log testlog.Log
	p := direct(t, co.Config{}, co.Config{Logger: log.Logger()})
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		for _, conn := range handMade(t, p.server) {
			var frames []byte
			for range 10 {
				payload := make([]byte, random.IntN(60))
				for i := range payload {
					payload[i] = byte(random.IntN(1 << random.IntN(9))) // small numbers get further
				}
				kind := wire.DirectoryKinds + wire.Kind(random.IntN(2)<<8+random.IntN(8))
				frames = append(frames, frame(kind, payload)...)
			}
			_, _ = conn.Write(frames) // the link may be down by now
			must(t, conn.Close())
		}
		wantEcho(t, p.toServer)
	}
	if log.Await(bounded(t), "bad message") == "" {
		t.Error("no frame was refused")
	}
}
