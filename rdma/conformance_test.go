package rdma

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		if err := play(role, os.Args[1]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

var plain = connection.Config{Insecure: true}

// onDevice returns an address to listen on, or skips the test.
func onDevice(t *testing.T, options string) string {
	t.Helper()
	host := os.Getenv("CO_TEST_RDMA_ADDR")
	if host == "" {
		t.Skip(`needs an RDMA device: set CO_TEST_RDMA_ADDR to its IP address, or run go test -exec "$PWD/.ci/rdma-vm" ./rdma/...`)
	}
	return "rdma://" + net.JoinHostPort(host, "0") + options
}

func TestConformance(t *testing.T) {
	address := onDevice(t, "")
	t.Run("plain", func(t *testing.T) { conntest.Run(t, address, plain) })
	t.Run("secret", func(t *testing.T) { conntest.Run(t, address, connection.Config{Secret: conntest.Secret}) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func listen(t *testing.T, address string) connection.Listener {
	t.Helper()
	l, err := connection.Listen(t.Context(), address, plain)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func accept(t *testing.T, l connection.Listener) connection.Connection {
	t.Helper()
	c, err := l.Accept(bounded(t))
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	must(t, c.SetDeadline(time.Now().Add(time.Minute)))
	return c
}

func wantError(t *testing.T, err, want error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error %q does not say %q", err, phrase)
		}
	}
}

func wantBytes(t *testing.T, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Errorf("got %d bytes that differ from the %d sent", len(got), len(want))
	}
}
