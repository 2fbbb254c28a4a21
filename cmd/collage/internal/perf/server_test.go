package perf

import (
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
)

// The node itself stays on loopback: only the list that it is said to have been given has a wildcard.
func TestListenersKeepTheirWildcards(t *testing.T) {
	n := cotest.Cluster(t, 1, func(_ int, cfg *co.Config) { cfg.Listen = []string{"tcp://127.0.0.1:0", "tcp://127.0.0.1:0"} })[0]
	got := listeners(n, []string{"rsp://239.255.0.1:4243", "tcp://:0", "tcp://localhost:0"})
	if len(got) != 2 || got[0].Host != "" || got[0].Port == 0 || got[1].String() != n.Addrs()[1] {
		t.Errorf("got %v for %v", got, n.Addrs())
	}
}
