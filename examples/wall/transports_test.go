package main

import (
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/collage/collage/connection"
)

// wallOver runs a wall whose application listens on one address, and checks its picture.
func wallOver(t *testing.T, transport, address string, args ...string) {
	t.Helper()
	model := tetrahedron(t)
	app := start(t, append(args, "-co-no-shared-memory", "-co-listen", address, "-model", model, "-layout", "2x1", "-size", "40x60", "-frames", "10", "-grace", "30s")...)
	app.Expect("application at " + transport + "://")
	if frame := app.showed(model, 80, 60); frame != 10 {
		t.Errorf("the picture is of frame %d, want 10", frame)
	}
}

func TestWallOverTransports(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "wall") // t.TempDir is too long for a socket's path
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	for transport, address := range map[string]string{
		"unix": connection.Description{Transport: "unix", Path: filepath.Join(dir, "socket")}.String(),
		"pipe": "pipe://wall",
		"quic": "quic://127.0.0.1:0",
	} {
		t.Run(transport, func(t *testing.T) { wallOver(t, transport, address) })
	}
}

func TestWallOverRDMA(t *testing.T) {
	host := os.Getenv("CO_TEST_RDMA_ADDR")
	if host == "" {
		t.Skip("needs an RDMA device: set CO_TEST_RDMA_ADDR to its IP address, or run go test -exec $PWD/.ci/rdma-vm -run RDMA ./examples/wall")
	}
	address := "rdma://" + net.JoinHostPort(host, "0")
	t.Run("insecure", func(t *testing.T) { wallOver(t, "rdma", address, "-co-insecure") })
	t.Run("secret", func(t *testing.T) {
		wallOver(t, "rdma", address, "-co-secret-file", writeFile(t, "secret", rand.Text()+rand.Text()))
	})
}
