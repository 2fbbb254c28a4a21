package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/coproc"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
)

func TestDevicesOfACluster(t *testing.T) {
	t.Parallel()
	// The last node serves nothing, and says so once it is as old as its timeout.
	nodes := cotest.Cluster(t, 3, func(i int, cfg *co.Config) {
		if i == 2 {
			cfg.PeerTimeout = 1500 * time.Millisecond
		}
	})
	card := coproc.Device{Kind: coproc.CUDA, Name: "Card\x1b[2J", Capability: 806, Driver: "570.86.15", TotalMemory: 8 << 30, PeakFLOPS: 100e9}
	for i, devices := range [][]coproc.Device{{card, card}, nil} {
		host, err := coproc.Open(coproc.Config{Dir: t.TempDir(), NoProbe: true, Declare: devices, CPUFLOPS: 1e9})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { host.Close() })
		if err := host.Serve(nodes[i]); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := coproc.AcquireOn(t.Context(), cotest.Peer(t, nodes[1], nodes[0]), coproc.Request{Share: 0.25}); err != nil {
		t.Fatal(err)
	}
	plan := savedJSON(t, "", `{"versions": [{"name": "new", "class": "hopper"}, {"name": "plain"}],
		"classes": [{"name": "hopper", "kind": "cuda", "min_capability": 900}]}`)
	text := proctest.Start(t, "devices", "--join", nodes[0].Addr(), "--plan", plan, "--class", "cuda")
	asJSON := proctest.Start(t, "devices", "--join", nodes[0].Addr(), "--class", "cuda,nope", "--json")
	for _, want := range []string{
		`node0 +0 +cuda +Card.* 8\.6 +570\.86\.15 +100 +25%\nnode0 +1 .* 0%\n`,
		`node1 .*\(no devices\)`,
		`node2 .*\(not reported\)`,
		fmt.Sprintf(`node0 +0 +25%% +%d +node1\n`, os.Getpid()),
		`node0 +cuda +best: 1 GPUs, 0.50 CPUs, 100 GFLOPS\nnode0 +new +rejected: .* has 8\.6, needs 9\.0\n`,
		`node1 +plain +best: 0 GPUs`,
		`node2 +plain +rejected: node does not report`,
	} {
		exitsWith(t, text, cli.OK, want)
	}
	if strings.Contains(text.Text(), "\x1b") {
		t.Errorf("a device's name reached the terminal as it was: %q", text.Text())
	}
	rows := printedJSON[[]deviceRow](t, asJSON)
	if len(rows) != 3 || rows[0].Report.Devices[0].Free != 0.75 || rows[0].Verdict.Best.Name != "cuda" || rows[2].Report != nil ||
		!strings.Contains(rows[0].Verdict.Rejected[0].Reason, "unknown plan class") {
		t.Errorf("got %s", asJSON.Text())
	}
}

func TestDevicesOfThisHost(t *testing.T) {
	t.Parallel()
	p := proctest.StartEnv(t, []string{"CO_LEASE_DIR=" + t.TempDir()}, "devices", "--json")
	want, _ := coproc.Probe()
	if rows := printedJSON[[]deviceRow](t, p); len(rows) != 1 || len(rows[0].Report.Devices) != len(want) || rows[0].Report.CPUFLOPS <= 0 {
		t.Errorf("want %d devices in %s", len(want), p.Text())
	}
}

func TestDevicesRefusesBadPlans(t *testing.T) {
	t.Parallel()
	for plan, want := range map[string]string{
		`{}`:    "no versions",
		`{} {}`: "more after",
		`{"classes": [{"name": "a", "min_memry": 1}]}`:      "min_memry",
		`{"classes": [{"name": "a", "min_driver": "new"}]}`: "dotted numbers",
		`{"classes": [{"name": "a"}, {"name": "a"}]}`:       "two classes",
	} {
		exitsWith(t, proctest.Start(t, "devices", "--plan", savedJSON(t, "", plan)), cli.Failed, want)
	}
}
