package connection_test

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/net/nettest"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/secure"
)

// mock is a third party's transport. Whatever the address, it stays in this process.
type mock struct{ secures bool }

type foreign struct{ connection.Connection }

func init() {
	connection.Register("mock", mock{})
	connection.Register("Sealed", mock{secures: true})
}

func (m mock) SecuresItself() bool { return m.secures }

func (mock) Dial(ctx context.Context, d desc, _ connection.Config) (connection.Connection, error) {
	c, err := connection.Dial(ctx, "pipe://mock"+strconv.Itoa(d.Port), plain)
	if err != nil {
		return nil, err
	}
	return &foreign{c}, nil
}

func (mock) Listen(ctx context.Context, d desc, _ connection.Config) (connection.Listener, error) {
	l, err := connection.Listen(ctx, "pipe://mock"+strconv.Itoa(d.Port), plain)
	if err != nil {
		return nil, err
	}
	return &mockListener{l, d}, nil
}

type mockListener struct {
	connection.Listener
	desc desc
}

func (l *mockListener) Description() desc { return l.desc }

func wantError(t *testing.T, err, is error, texts ...string) {
	t.Helper()
	if err == nil || is != nil && !errors.Is(err, is) {
		t.Fatalf("got %v, want %v %q", err, is, texts)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q does not say %q", err, text)
		}
	}
}

func TestRegisteredTransportGetsTLSUnlessItOptsOut(t *testing.T) {
	other := connection.Config{Secret: conntest.Secret + "x"}
	cfg, _ := logged(secret)
	l := listen(t, "mock://127.0.0.1:1", cfg)
	dial(t, l, secret)
	_, err := connection.Dial(bounded(t), "mock://127.0.0.1:1", other)
	wantError(t, err, secure.ErrRefused)

	if c, ok := dial(t, listen(t, "sealed://127.0.0.1:2", secret), other).(*foreign); !ok {
		t.Errorf("got a %T, want the transport's own connection", c)
	}
}

func TestRegisterRefuses(t *testing.T) {
	for name, transport := range map[string]connection.Transport{"TCP": mock{}, "no scheme": mock{}, "absent": nil} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			connection.Register(name, transport)
		})
	}
}

func TestBadAddressesAndSettings(t *testing.T) {
	ctx := bounded(t)
	_, err := connection.Listen(ctx, "rdma://127.0.0.1:0", plain)
	wantError(t, err, nil, `import _ "github.com/collage/collage/rdma"`)
	_, err = connection.Dial(ctx, "localhost", plain)
	wantError(t, err, nil, "port is missing")
	_, err = connection.Dial(ctx, "pipe://nobody", plain)
	wantError(t, err, syscall.ECONNREFUSED, "pipe://nobody")
	_, err = connection.Listen(ctx, "pipe://", connection.Config{Secret: "short", Insecure: true})
	wantError(t, err, nil, "32", "openssl rand")
	_, err = connection.Listen(ctx, ":0?interface=no-such-thing", secret)
	wantError(t, err, nil, `interface "no-such-thing"`)
	_, err = connection.Listen(ctx, "unix:///"+strings.Repeat("x", 200), plain)
	wantError(t, err, nil, "201 bytes")
}

func TestAddressInUse(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "pipe://", unixAddress(socketPath(t))} {
		l := listen(t, address, secret)
		taken := l.Description().String()
		_, err := connection.Listen(bounded(t), taken, secret)
		if wantError(t, err, nil, taken); runtime.GOOS != "windows" {
			wantError(t, err, syscall.EADDRINUSE)
		}
		dial(t, l, secret)
		must(t, l.Close())
		listen(t, taken, secret)
	}
}

func TestOffHostNeedsSecurity(t *testing.T) {
	for _, address := range []string{"mock://192.0.2.1:3", "mock://[2001:db8::1]:3", "mock://0.0.0.0:3", "mock://:3"} {
		_, err := connection.Listen(bounded(t), address, plain)
		wantError(t, err, secure.ErrExposed, "Secret", "TLS", "Insecure")
		_, err = connection.Dial(bounded(t), address, plain)
		wantError(t, err, secure.ErrExposed, address)
		for _, cfg := range []connection.Config{secret, {Insecure: true}} {
			l := listen(t, address, cfg)
			dial(t, l, cfg)
			must(t, l.Close())
		}
	}
}

func TestHostFromInterfaceOrDefault(t *testing.T) {
	lo, err := nettest.LoopbackInterface()
	if err != nil {
		t.Skip("no loopback interface:", err)
	}
	l := listen(t, desc{Transport: "tcp", Interface: lo.Name}.String(), plain)
	if host := l.Description().Host; host != "127.0.0.1" {
		t.Fatalf("listening on %q", host)
	}
	c, err := connection.Dial(bounded(t), ":"+strconv.Itoa(l.Description().Port), plain)
	must(t, err)
	defer c.Close()
	if got, want := accept(t, l).Description().Port, c.LocalAddr().(*net.TCPAddr).Port; got != want {
		t.Errorf("accepted from port %d, want %d", got, want)
	}
}

func TestOneOfManyReplacesAStaleSocket(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no directory locks")
	}
	path := socketPath(t)
	dead, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	must(t, err)
	dead.SetUnlinkOnClose(false) // as after a crash
	must(t, dead.Close())

	var starters sync.WaitGroup
	var winners atomic.Int32
	for range 8 {
		starters.Go(func() {
			if l, err := connection.Listen(t.Context(), unixAddress(path), plain); err == nil {
				t.Cleanup(func() { _ = l.Close() })
				winners.Add(1)
			}
		})
	}
	if starters.Wait(); winners.Load() != 1 {
		t.Fatalf("%d listeners have the path", winners.Load())
	}
	c, err := connection.Dial(bounded(t), unixAddress(path), plain)
	must(t, err)
	must(t, c.Close())
}

func TestAFileIsNeverReplaced(t *testing.T) {
	path := socketPath(t)
	must(t, os.WriteFile(path, []byte("precious"), 0o600))
	_, err := connection.Listen(bounded(t), unixAddress(path), plain)
	wantError(t, err, fs.ErrExist, "not a socket")
	if got, err := os.ReadFile(path); string(got) != "precious" {
		t.Errorf("the file holds %q, %v", got, err)
	}
}

func TestTryWriteDoesNotAllocate(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools")
	}
	t.Setenv("CO_PORTABLE", "0")
	addresses := []string{"pipe://"}
	if runtime.GOOS == "linux" {
		addresses = append(addresses, "127.0.0.1:0")
	}
	for _, address := range addresses {
		for _, cfg := range []connection.Config{plain, secret} {
			c, _ := conntest.Pair(t, address, cfg)
			p := make([]byte, 32)
			if allocs := testing.AllocsPerRun(200, func() {
				if n, err := poll.TryWrite(c, p); n != len(p) || err != nil {
					t.Fatalf("%s took %d bytes, %v", address, n, err)
				}
			}); allocs != 0 {
				t.Errorf("%s: %v allocations", address, allocs)
			}
		}
	}
}
