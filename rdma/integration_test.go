package rdma_test

import (
	"crypto/rand"
	"net"
	"os"
	"testing"

	"github.com/collage/collage/internal/testutil/clustertest"
	_ "github.com/collage/collage/rdma"
)

// clusterHost returns this host's address on an RDMA device.
func clusterHost(t *testing.T) string {
	host := os.Getenv("CO_TEST_RDMA_ADDR")
	if host == "" {
		t.Skip("needs an RDMA device: set CO_TEST_RDMA_ADDR to its IP address, or run go test -exec $PWD/.ci/rdma-vm ./rdma/...")
	}
	return host
}

func TestCluster(t *testing.T) {
	host := clusterHost(t)
	listen := func(int) string { return "rdma://" + net.JoinHostPort(host, "0") }
	t.Run("plain", func(t *testing.T) { clustertest.Run(t, listen, "") })
	t.Run("secret", func(t *testing.T) { clustertest.Run(t, listen, rand.Text()+rand.Text()) })
}
