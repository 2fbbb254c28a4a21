package quic_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/net/nettest"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/testlog"
	"github.com/collage/collage/internal/transport/quic"
	"github.com/collage/collage/internal/transport/secure"
)

func TestMain(m *testing.M) {
	log.SetOutput(forbidden{})
	goleak.VerifyTestMain(m)
}

// forbidden catches quic-go's warning about buffers, which comes once in a process, and ours.
type forbidden struct{}

func (forbidden) Write(p []byte) (int, error) { panic("a healthy run printed " + string(p)) }

const anyPort = "quic://127.0.0.1:0"

var (
	plain  = connection.Config{}
	secret = connection.Config{Secret: conntest.Secret}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func listen(t *testing.T, address string, cfg connection.Config) connection.Listener {
	t.Helper()
	l, err := connection.Listen(t.Context(), address, cfg)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// pair returns what open returns, and its other end.
func pair(t *testing.T, l connection.Listener, open func(context.Context) (connection.Connection, error)) (a, b connection.Connection) {
	t.Helper()
	a, err := open(bounded(t))
	must(t, err)
	t.Cleanup(func() { _ = a.Close() })
	b, err = l.Accept(bounded(t))
	must(t, err)
	t.Cleanup(func() { _ = b.Close() })
	limit := time.Now().Add(20 * time.Second)
	must(t, errors.Join(a.SetDeadline(limit), b.SetDeadline(limit)))
	return a, b
}

func dial(d connection.Description, cfg connection.Config) func(context.Context) (connection.Connection, error) {
	return func(ctx context.Context) (connection.Connection, error) { return connection.Dial(ctx, d.String(), cfg) }
}

func sibling(c connection.Connection) func(context.Context) (connection.Connection, error) {
	return c.(interface {
		Sibling(context.Context) (connection.Connection, error)
	}).Sibling
}

func exchange(t *testing.T, from, to net.Conn) {
	t.Helper()
	_, err := io.WriteString(from, "hello")
	must(t, err)
	got := make([]byte, 5)
	if _, err = io.ReadFull(to, got); err != nil || string(got) != "hello" {
		t.Fatalf("read %q, %v", got, err)
	}
}

func expectAll(t *testing.T, c net.Conn, want []byte) {
	t.Helper()
	if got, err := io.ReadAll(c); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("read %d bytes and %v, want the %d that were sent", len(got), err, len(want))
	}
}

// fill writes pieces of size until a Write takes nothing, and returns what was counted.
func fill(t *testing.T, c net.Conn, size int) (sent []byte) {
	t.Helper()
	for seed := byte(0); len(sent) < 64<<20; seed++ {
		p := conntest.Pattern(seed, size)
		must(t, c.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
		n, err := c.Write(p)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal(err)
		}
		if sent = append(sent, p[:n]...); n == 0 && len(sent) > 0 {
			return sent
		}
	}
	t.Fatal("64 MiB were taken for a peer that does not read")
	return nil
}

func isFree(a net.Addr) bool {
	socket, err := net.ListenPacket("udp", a.String())
	return err == nil && socket.Close() == nil
}

// relay stands between one client and l, and passes on the datagrams that pass allows.
func relay(t *testing.T, l connection.Listener, pass func() bool) connection.Description {
	t.Helper()
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	_ = socket.SetReadBuffer(4 << 20)
	d := l.Description()
	server := netip.AddrPortFrom(netip.MustParseAddr(d.Host), uint16(d.Port))
	var loop sync.WaitGroup
	loop.Go(func() {
		var client netip.AddrPort
		for p := make([]byte, 2048); ; {
			n, from, err := socket.ReadFromUDPAddrPort(p)
			switch {
			case err != nil:
				return
			case n == 1 || !pass(): // the dialler's probe has a socket of its own
			case from == server:
				_, _ = socket.WriteToUDPAddrPort(p[:n], client)
			default:
				client = from
				_, _ = socket.WriteToUDPAddrPort(p[:n], server)
			}
		}
	})
	t.Cleanup(func() {
		_ = socket.Close()
		loop.Wait()
	})
	d.Port = socket.LocalAddr().(*net.UDPAddr).Port
	return d
}

// relayed returns a pair whose datagrams pass through a relay. The test ends once both
// sockets are gone, which takes the idle timeout if the last datagram was dropped.
func relayed(t *testing.T, address string, cfg connection.Config, pass func() bool) (a, b connection.Connection) {
	t.Helper()
	l := listen(t, address, cfg)
	d := relay(t, l, pass)
	t.Cleanup(func() {
		_ = l.Close()
		tick := time.Tick(5 * time.Millisecond)
		for end := time.Now().Add(15 * time.Second); b != nil && (!isFree(a.LocalAddr()) || !isFree(b.LocalAddr())); {
			if (<-tick).After(end) {
				t.Fatal("a socket outlived its connection")
			}
		}
	})
	return pair(t, l, dial(d, cfg))
}

func TestConformance(t *testing.T) {
	t.Parallel()
	// Much of the suite waits for deadlines, so all run at once, whatever -parallel is.
	var all sync.WaitGroup
	defer all.Wait()
	for name, cfg := range map[string]connection.Config{"plain": plain, "secret": secret, "tls": {TLS: conntest.SiteTLS(t)}} {
		all.Go(func() { t.Run(name, func(t *testing.T) { conntest.Run(t, anyPort, cfg) }) })
	}
}

func TestIPv6(t *testing.T) {
	if !nettest.SupportsIPv6() {
		t.Skip("this host has no IPv6 loopback")
	}
	l := listen(t, "quic://[::1]:0", secret)
	a, b := pair(t, l, dial(l.Description(), secret))
	exchange(t, b, a)
}

func TestStrangersFailAtDial(t *testing.T) {
	site := connection.Config{TLS: conntest.SiteTLS(t)}
	unknown := connection.Config{TLS: conntest.SiteTLS(t)}
	unknown.TLS.RootCAs = site.TLS.RootCAs
	otherName := connection.Config{TLS: site.TLS.Clone()}
	otherName.TLS.ServerName = "elsewhere"
	for _, c := range []struct {
		server, client connection.Config
		want           string
	}{
		{secret, connection.Config{Secret: conntest.Secret + "x"}, "wrong secret"},
		{secret, site, "not trusted"},
		{site, secret, "wrong secret"},
		{site, otherName, "not trusted"},
		{site, unknown, "does not accept this end's"},
		{plain, secret, "the peer has no secret/TLS"},
		{plain, site, "the peer has no secret/TLS"},
		{secret, plain, "this end has none"},
		{site, plain, "this end has none"},
	} {
		cfg, log := c.server, new(testlog.Log)
		cfg.Logger = log.Logger()
		l := listen(t, anyPort, cfg)
		_, err := dial(l.Description(), c.client)(bounded(t))
		if !errors.Is(err, secure.ErrRefused) || errors.Is(err, net.ErrClosed) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("Dial returned %v, want a refusal with %q", err, c.want)
		}
		if line := log.Await(bounded(t), ""); !strings.Contains(line, "authentication failed") {
			t.Errorf("logged %q", line)
		}
		a, b := pair(t, l, dial(l.Description(), c.server))
		exchange(t, b, a) // so the stranger was not queued
	}
}

func TestAnonymousStaysOnThisHost(t *testing.T) {
	if _, err := connection.Listen(t.Context(), "quic://:0", plain); !errors.Is(err, secure.ErrExposed) {
		t.Errorf("Listen on every interface returned %v", err)
	}
	l := listen(t, "quic://localhost:0", plain)
	a, b := pair(t, l, dial(l.Description(), connection.Config{Insecure: true}))
	exchange(t, a, b)
	if ip := a.LocalAddr().(*net.UDPAddr).IP; !ip.IsLoopback() {
		t.Errorf("the dialler's socket is on %s", ip)
	}
}

func TestNobodyListens(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Go hides ICMP errors from UDP sockets on Windows")
	}
	l := listen(t, anyPort, plain)
	must(t, l.Close())
	if _, err := dial(l.Description(), plain)(bounded(t)); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("Dial returned %v", err)
	}
}

func TestSiblings(t *testing.T) {
	l := listen(t, anyPort, secret)
	a, b := pair(t, l, dial(l.Description(), secret))
	bulkA, bulkB := pair(t, l, sibling(a))
	if b.Description() != bulkB.Description() || a.Description() != bulkA.Description() {
		t.Errorf("siblings come from %s and %s", b.Description(), bulkB.Description())
	}
	want := fill(t, bulkA, 300<<10)
	exchange(t, a, b) // past the stalled stream

	must(t, a.Close())
	if _, err := sibling(a)(bounded(t)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Sibling of a closed stream returned %v", err)
	}
	exchange(t, bulkB, bulkA)
	must(t, errors.Join(bulkA.SetWriteDeadline(time.Time{}), bulkA.Close()))
	expectAll(t, bulkB, want)
	if !isFree(a.LocalAddr()) {
		t.Error("the connection outlived its last stream")
	}
}

func TestStreamsAreBounded(t *testing.T) {
	l := listen(t, anyPort, plain)
	first, _ := pair(t, l, dial(l.Description(), plain))
	var last connection.Connection
	for range 7 {
		last, _ = pair(t, l, sibling(first))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := sibling(first)(ctx); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "at most 8") {
		t.Fatalf("a ninth stream: %v", err)
	}
	for range 20 {
		must(t, last.Close())
		last, _ = pair(t, l, sibling(first))
	}
}

func TestHandshakesAreBounded(t *testing.T) {
	cfg, log := plain, new(testlog.Log)
	cfg.Logger = log.Logger()
	bound := quic.LowerPendingBound(t)
	l := listen(t, anyPort, cfg)
	idlers := connectWithoutStreams(t, l.Description(), bound)
	if _, err := dial(l.Description(), plain)(bounded(t)); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("Dial returned %v", err)
	}
	if line := log.Await(bounded(t), ""); !strings.Contains(line, "too many handshakes") {
		t.Errorf("logged %q", line)
	}
	for _, c := range idlers {
		must(t, c.CloseWithError(0, ""))
	}
	for ctx := bounded(t); ; {
		c, err := dial(l.Description(), plain)(ctx)
		if !errors.Is(err, syscall.ECONNREFUSED) {
			must(t, err)
			must(t, c.Close())
			return
		}
	}
}

func TestClosedListenerFreesItsPortLast(t *testing.T) {
	l := listen(t, anyPort, plain)
	a, b := pair(t, l, dial(l.Description(), plain))
	waiting, err := dial(l.Description(), plain)(bounded(t))
	must(t, err)
	defer waiting.Close()
	must(t, l.Close())
	if _, err := waiting.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a connection that was never accepted read %v", err)
	}
	if _, err := dial(l.Description(), plain)(bounded(t)); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("Dial returned %v", err)
	}
	if _, err := sibling(a)(bounded(t)); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("Sibling returned %v", err)
	}
	exchange(t, b, a)
	must(t, b.Close())
	listen(t, l.Description().String(), plain)
}

func TestListenAgainWhileAnAcceptedConnectionLasts(t *testing.T) {
	for _, address := range []string{anyPort, "quic://localhost:0"} {
		old := listen(t, address, plain)
		a, b := pair(t, old, dial(old.Description(), plain))
		if _, err := connection.Listen(t.Context(), old.Description().String(), plain); !errors.Is(err, syscall.EADDRINUSE) {
			t.Fatalf("beside an open listener, Listen returned %v", err)
		}
		must(t, old.Close())
		for range 2 {
			l := listen(t, old.Description().String(), secret)
			c, d := pair(t, l, dial(l.Description(), secret))
			exchange(t, c, d)
			must(t, l.Close())
		}
		exchange(t, b, a)
	}
}

// The reader begins only when the writer's socket is gone, as after its process has ended.
func TestBytesOutliveTheConnection(t *testing.T) {
	for _, size := range []int{1000, 300 << 10} {
		l := listen(t, anyPort, plain)
		a, b := pair(t, l, dial(l.Description(), plain))
		want := fill(t, a, size)
		must(t, errors.Join(a.SetWriteDeadline(time.Time{}), a.Close()))
		if !isFree(a.LocalAddr()) {
			t.Error("Close returned before the peer had every byte")
		}
		if _, err := b.Write([]byte{1}); !errors.Is(err, syscall.EPIPE) {
			t.Errorf("Write to a closed peer returned %v", err)
		}
		expectAll(t, b, want)
	}
}

func TestCountsAreExactOnALossyPath(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	a, b := relayed(t, anyPort+"?idle=3", secret, func() bool { return random.IntN(100) >= 3 })
	want := conntest.Pattern(1, 2<<20)
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		defer b.Close()
		for rest, i := want, 0; len(rest) > 0; i++ {
			_ = b.SetWriteDeadline(time.Now().Add(time.Millisecond))
			n, err := b.Write(rest[:min(len(rest), []int{100, 9000, 500_000}[i%3])])
			if rest = rest[n:]; err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Error(err)
				return
			}
		}
	})
	expectAll(t, a, want)
}

func TestGivingUpDoesNotWait(t *testing.T) {
	t.Parallel()
	var cut atomic.Bool
	a, b := relayed(t, anyPort, plain, func() bool { return !cut.Load() })
	cut.Store(true)
	_, err := io.WriteString(a, "last words")
	must(t, errors.Join(err, a.SetWriteDeadline(time.Unix(1, 0))))
	began := time.Now()
	must(t, a.Close())
	if took := time.Since(began); took >= 2*time.Second {
		t.Errorf("Close waited %v", took)
	}
	cut.Store(false)
	expectAll(t, b, []byte("last words"))
}

func TestIdleConnectionLastsWhileThePeerAnswers(t *testing.T) {
	t.Parallel()
	var cut atomic.Bool
	a, b := relayed(t, anyPort+"?idle=1", plain, func() bool { return !cut.Load() })
	must(t, a.SetReadDeadline(time.Now().Add(1500*time.Millisecond)))
	if _, err := a.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("an idle connection read %v", err)
	}
	exchange(t, a, b)
	cut.Store(true)
	_, err := b.Read(make([]byte, 1))
	_, isNetError := errors.AsType[net.Error](err) // which callers may take for a deadline or a Close
	if err == nil || isNetError || !strings.Contains(err.Error(), "silent") {
		t.Errorf("a cut connection read %v", err)
	}
}
