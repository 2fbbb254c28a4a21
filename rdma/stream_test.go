package rdma

import (
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/transport/secure"
	"github.com/collage/collage/internal/transport/verbs"
)

// dialAndAccept connects to l, with other options than l's unless they are empty.
func dialAndAccept(t *testing.T, l connection.Listener, options string) (dialled, accepted *conn) {
	t.Helper()
	d := l.Description()
	if options != "" {
		d.Options = options
	}
	c, err := connection.Dial(bounded(t), d.String(), plain)
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	must(t, c.SetDeadline(time.Now().Add(time.Minute)))
	return c.(*conn), accept(t, l).(*conn)
}

func TestSpinIsTheConfigs(t *testing.T) {
	never := plain
	never.Spin = -1
	l := listen(t, onDevice(t, ""))
	c, err := connection.Dial(bounded(t), l.Description().String(), never)
	must(t, err)
	defer c.Close()
	other := accept(t, l)
	if got, usual := c.(*conn).spinTime, other.(*conn).spinTime; got >= 0 || usual != defaultSpin {
		t.Errorf("the ends poll for %v and %v", got, usual)
	}
	_, err = other.Write([]byte("x"))
	must(t, err)
	_, err = io.ReadFull(c, make([]byte, 1))
	must(t, err)
}

// Both directions go 40 times around an odd ring, with the fewest credits.
func TestRingWrapsAround(t *testing.T) {
	const ring = 4099
	a, b := dialAndAccept(t, listen(t, onDevice(t, "?depth=2")), "ring=4099")
	var all sync.WaitGroup
	for i, ends := range [][2]net.Conn{{a, b}, {b, a}} {
		want := conntest.Pattern(byte(i), 40*ring)
		inPieces := func(p []byte, seed uint64, move func([]byte) (int, error)) {
			for random := rand.New(rand.NewPCG(seed, uint64(i))); len(p) > 0; {
				n, err := move(p[:min(len(p), 1+random.IntN(2*ring))])
				if p = p[n:]; err != nil {
					t.Error(err)
					return
				}
			}
		}
		all.Go(func() { inPieces(want, 1, ends[0].Write) })
		all.Go(func() {
			got := make([]byte, len(want))
			inPieces(got, 2, ends[1].Read)
			wantBytes(t, got, want)
		})
	}
	all.Wait()
}

func TestStalledReader(t *testing.T) {
	const ring = 32 << 10
	a, b := dialAndAccept(t, listen(t, onDevice(t, "?ring=32KiB")), "ring=1MiB&depth=65536")
	want, sent := conntest.Pattern(3, 5*ring), 0
	write := func() error { // as a node does
		_ = a.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
		n, err := a.Write(want[sent:])
		sent += n
		return err
	}
	for tries := 0; tries < 3 || sent < ring && tries < 100; tries++ {
		wantError(t, write(), os.ErrDeadlineExceeded)
	}
	if n, err := a.TryWrite(want[sent:]); sent != ring || n != 0 || err != nil {
		t.Fatalf("Write took %d bytes and TryWrite %d (%v), want the smaller ring and nothing", sent, n, err)
	}

	_, err := b.Write([]byte("the other way is open"))
	must(t, err)
	_, err = io.ReadFull(a, make([]byte, 21))
	must(t, err)

	done := make(chan error)
	go func() {
		err := write()
		for errors.Is(err, os.ErrDeadlineExceeded) {
			err = write()
		}
		done <- errors.Join(err, a.Close())
	}()
	got, err := io.ReadAll(b)
	must(t, errors.Join(err, <-done))
	wantBytes(t, got, want)
	_, err = b.Write([]byte{1})
	wantError(t, err, syscall.EPIPE)
}

func TestDepthIsLoweredToTheDevices(t *testing.T) {
	a, b := dialAndAccept(t, listen(t, onDevice(t, "?ring=4KiB&depth=65536")), "")
	ping(t, a, b)
}

func ping(t *testing.T, from, to net.Conn) {
	t.Helper()
	_, err := from.Write([]byte("ping"))
	must(t, err)
	got := make([]byte, 4)
	_, err = io.ReadFull(to, got)
	must(t, err)
	wantBytes(t, got, []byte("ping"))
}

func TestProbeLeavesTheStreamAlone(t *testing.T) {
	a, b := dialAndAccept(t, listen(t, onDevice(t, "?ring=4KiB")), "")
	_, err := a.Write([]byte("kept"))
	must(t, err)
	a.mu.Lock()
	err = a.channel.probe()
	for ctx := bounded(t); err == nil && a.channel.probing; err = errors.Join(a.err, ctx.Err()) {
		a.step()
		runtime.Gosched()
	}
	a.mu.Unlock()
	must(t, errors.Join(err, a.Close()))
	got, err := io.ReadAll(b)
	must(t, err)
	wantBytes(t, got, []byte("kept"))
}

func TestFalseNoticeEndsTheConnection(t *testing.T) {
	a, b := dialAndAccept(t, listen(t, onDevice(t, "?ring=4KiB")), "")
	a.mu.Lock()
	a.channel.consumed = 4 << 10 // of which b has written nothing
	a.step()
	a.mu.Unlock()
	_, err := b.Read(make([]byte, 1))
	wantError(t, err, errProtocol, "read up to byte 4096")
}

type logLines chan string

func (l logLines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestStrangerIsRefused(t *testing.T) {
	lines := make(logLines, 1)
	cfg := connection.Config{Insecure: true, Logger: slog.New(slog.NewTextHandler(lines, nil))}
	l, err := connection.Listen(t.Context(), onDevice(t, "?ring=4KiB"), cfg)
	must(t, err)
	defer l.Close()

	e, err := verbs.NewEndpoint()
	must(t, err)
	defer e.Close()
	must(t, resolve(bounded(t), e, netip.AddrPortFrom(netip.MustParseAddr(l.Description().Host), uint16(l.Description().Port))))
	q, err := e.NewQueue(1, 1)
	must(t, err)
	defer q.Close()
	_, err = expect(bounded(t), e, e.Connect([]byte("some other protocol")), verbs.Established)
	wantError(t, err, syscall.ECONNREFUSED, "another version")
	if line := <-lines; !strings.Contains(line, "not a Collage endpoint") {
		t.Errorf("the log says %s", line)
	}
	a, b := dialAndAccept(t, l, "")
	ping(t, b, a)
}

func TestWildcardListener(t *testing.T) {
	d, err := connection.Parse(onDevice(t, "?ring=4KiB"))
	must(t, err)
	if strings.Contains(d.Host, ":") {
		t.Skip("the wildcard is IPv4")
	}
	l := listen(t, "rdma://:0")
	d.Port = l.Description().Port
	c, err := connection.Dial(bounded(t), d.String(), plain)
	must(t, err)
	defer c.Close()
	ping(t, c, accept(t, l))
}

func TestNobodyListens(t *testing.T) {
	l := listen(t, onDevice(t, "?ring=4KiB"))
	defer noLeak(t)()
	must(t, l.Close())
	_, err := connection.Dial(bounded(t), l.Description().String(), plain)
	wantError(t, err, syscall.ECONNREFUSED, "no RDMA listener")
	if errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("%v says that no retry can help", err)
	}
}

func TestAddressOnNoDevice(t *testing.T) {
	onDevice(t, "")
	for _, address := range []string{"rdma://127.0.0.1:0", "rdma://localhost:0", "rdma://:0?interface=lo", "rdma://198.51.100.1:0"} {
		_, err := connection.Listen(t.Context(), address, plain) // binding sends nothing
		wantError(t, err, errors.ErrUnsupported, "on no RDMA device", "rdma link")
	}
	_, err := connection.Dial(t.Context(), "rdma://127.0.0.1:4242", plain)
	wantError(t, err, errors.ErrUnsupported, "on no RDMA device")
}

// Whatever this host lacks, the error says so and names a cure. With a device, it is the address.
func TestUnsupported(t *testing.T) {
	cure := regexp.MustCompile("needs Linux.*use tcp|cannot load.*install rdma-core|no RDMA device.*`rdma link")
	_, listening := connection.Listen(t.Context(), "rdma://127.0.0.1:0", connection.Config{})
	_, dialling := connection.Dial(t.Context(), "rdma://127.0.0.1:4242", connection.Config{})
	for _, err := range []error{listening, dialling} {
		wantError(t, err, errors.ErrUnsupported)
		if !cure.MatchString(err.Error()) {
			t.Errorf("%q names no cause and cure", err)
		}
	}
}

func TestPlaintextStaysOnThisHost(t *testing.T) {
	_, err := transport{}.Listen(t.Context(), connection.Description{Transport: "rdma", Host: "198.51.100.1"}, connection.Config{})
	wantError(t, err, secure.ErrExposed)
}
