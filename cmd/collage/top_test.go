package main

import (
	"context"
	"encoding/json"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/health"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/object"
)

const topSlowName = "slow\x1b[2J"

// topCluster turns a barrier of three nodes. The last is late, and never syncs its replica.
func topCluster(t *testing.T) (address string) {
	nodes := cotest.Cluster(t, 3, func(i int, cfg *co.Config) {
		if i == 2 {
			cfg.Name = topSlowName
		}
	})
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var value, replica struct{ N int }
	master, err := object.Register(nodes[0], &value, object.Name("frame"))
	check(master, err)
	check(object.Map(t.Context(), nodes[2], object.Named("frame"), &replica))
	for value.N = 1; value.N <= 3; value.N++ {
		check(master.Commit(t.Context()))
	}
	check(barrier.New(nodes[0], 3, barrier.Name("swap")))

	ctx, stop := context.WithCancel(context.Background())
	var members sync.WaitGroup
	t.Cleanup(func() { stop(); members.Wait() })
	for i, n := range nodes {
		swap, err := barrier.Map(ctx, n, object.Named("swap"))
		check(swap, err)
		members.Go(func() {
			for err := error(nil); err == nil; _, err = swap.Enter(ctx) {
				if i == 2 {
					time.Sleep(30 * time.Millisecond) // its work
				}
			}
		})
	}
	return nodes[1].Addr() // not the tracker: top has to find it
}

func TestTopNamesTheSlowMember(t *testing.T) {
	address := topCluster(t)
	p := proctest.Start(t, "top", "--join", address, "--interval", "50ms")
	p.Expect(`(?m)^slow\\x1b\[2J holds up barrier swap: .* a round`)
	p.Expect(`frame +3 +slow`)
	if strings.Contains(p.Text(), "\x1b") {
		t.Error("an escape reached the pipe")
	}

	p = proctest.Start(t, "top", "--join", address, "--interval", "200ms", "--count", "2", "--json")
	p.Succeeds()
	lines := strings.Split(strings.TrimSpace(p.Stdout()), "\n")
	var s health.Snapshot
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &s); err != nil || len(lines) != 2 {
		t.Fatalf("%d lines, %v", len(lines), err)
	}
	if !slices.Equal(s.Verdict.Nodes, []string{topSlowName}) || len(s.Nodes) != 3 || s.Nodes[0].Sent <= 0 || s.Nodes[0].Peers != 2 {
		t.Errorf("verdict %+v, nodes %+v", s.Verdict, s.Nodes)
	}
}

func TestTopServesUntilInterrupted(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent Ctrl-C here")
	}
	p := proctest.Start(t, "top", "--join", cotest.Cluster(t, 1)[0].Addr(), "--web")
	p.Expect(`http://127\.0\.0\.1:\d+/`)
	p.Signal(os.Interrupt)
	if code := p.Wait(); code != cli.Interrupted || p.Stderr() != "" {
		t.Errorf("exit code %d", code)
	}
}

func TestTopRefusesBadUsage(t *testing.T) {
	for args, want := range map[string]string{
		"top": "--join", "top --interval 0": "at least 10ms", "top --web --json": "neither", "top --http 8080": "host:port",
	} {
		p := proctest.Start(t, strings.Fields(args)...)
		if p.Refuses(want); p.Wait() != cli.BadUsage {
			t.Errorf("%s: exit code %d", args, p.Wait())
		}
	}
}
