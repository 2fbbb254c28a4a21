package connection_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/net/nettest"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	plain  = connection.Config{}
	secret = connection.Config{Secret: conntest.Secret}
)

func TestConformance(t *testing.T) {
	configs := map[string]connection.Config{"plain": plain, "secret": secret, "tls": {TLS: conntest.SiteTLS(t)}}
	conntest.BothPaths(t, func(t *testing.T) {
		// Much of the suite waits for deadlines, so all run at once, whatever -parallel is.
		var all sync.WaitGroup
		defer all.Wait()
		for security, cfg := range configs {
			for name, address := range map[string]string{
				"tcp4": "tcp://127.0.0.1:0",
				"tcp6": "tcp://[::1]:0",
				"unix": unixAddress(socketPath(t)),
				"pipe": "pipe://",
				"shm":  "shm://",
			} {
				all.Go(func() {
					t.Run(name+"/"+security, func(t *testing.T) {
						if name == "tcp6" && !nettest.SupportsIPv6() {
							t.Skip("this host has no IPv6 loopback")
						}
						if name == "shm" && runtime.GOOS != "linux" {
							t.Skip("shared memory needs Linux")
						}
						conntest.Run(t, address, cfg)
					})
				})
			}
		}
	})
}

// socketPath is shorter than t.TempDir's, which a socket's name may not fit.
func socketPath(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "co")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}

func unixAddress(path string) string {
	return connection.Description{Transport: "unix", Path: path}.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context {
	t.Helper()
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

func dial(t *testing.T, l connection.Listener, cfg connection.Config) connection.Connection {
	t.Helper()
	c, err := connection.Dial(bounded(t), l.Description().String(), cfg)
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func accept(t *testing.T, l connection.Listener) connection.Connection {
	t.Helper()
	c, err := l.Accept(bounded(t))
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}
