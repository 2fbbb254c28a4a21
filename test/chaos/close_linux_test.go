package chaos_test

import (
	"crypto/rand"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/netlabtest"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/object"
)

// Close waits for a group, for the links, and for the group again. Random faults seldom make all of these slow.
func TestNetlabCloseSharesOneTimeoutAmongGroupAndLinks(t *testing.T) {
	// The short one shows the last wait, and the long one the first two.
	for _, timeout := range []time.Duration{600 * time.Millisecond, 2 * time.Second} {
		t.Run(timeout.String(), func(t *testing.T) {
			if !netlabtest.Inside(t, "--hosts", "1") {
				return
			}
			nodes := cotest.Cluster(t, 3, func(_ int, cfg *co.Config) {
				cfg.Listen, cfg.PeerTimeout = []string{"rsp://239.255.42.43:4243?interface=lo&bandwidth=8Mbit"}, timeout
			})
			var value world
			master, err := object.Register(nodes[0], &value)
			must(err)
			for _, n := range nodes[1:] {
				_, err := object.Map(t.Context(), n, master.Ref(), new(world))
				must(err)
			}
			for limit := now() + proctest.Limit; nodes[0].Stats().Groups[0].Peers < 2; time.Sleep(time.Millisecond) {
				if now() > limit {
					t.Fatal("the group did not form")
				}
			}
			slow := strings.Fields("qdisc add dev lo root tbf rate 40mbit burst 256kb latency 20ms")
			must(exec.Command("tc", slow...).Run())
			value.Mesh = make([]byte, 16<<20)
			_, _ = rand.Read(value.Mesh)
			_, err = master.Commit(t.Context())
			must(err)
			start := now()
			must(nodes[0].Close())
			if took := now() - start; took > timeout+lateness {
				t.Errorf("Close took %v", took)
			}
		})
	}
}
