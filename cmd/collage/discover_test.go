package main

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"testing"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/co/discovery"
	"github.com/collage/collage/internal/testutil/proctest"
)

func TestDiscover(t *testing.T) {
	t.Parallel()
	cluster := rand.Text()
	n := cotest.Cluster(t, 1, func(_ int, cfg *co.Config) {
		cfg.Name, cfg.Labels = "head\x1b[2J", map[string]string{"row": "2"}
	})[0]
	if _, err := discovery.Announce(n, discovery.Config{Cluster: cluster, Interfaces: []string{"127.0.0.1"}}); err != nil {
		t.Fatal(err)
	}
	run := func(env string, args ...string) *proctest.Process {
		return proctest.StartEnv(t, []string{"CO_CLUSTER_INTERFACE=127.0.0.1", env}, args...)
	}
	ours := "CO_CLUSTER=" + cluster
	table, asJSON := run("CO_CLUSTER=", "discover", "--wait=2s"), run(ours, "discover", "--json", "--wait=2s")
	nobody := run(ours, "discover", "--cluster", cluster+"2")

	run(ours, "nodes", "--cluster", cluster, "--join", n.Addr()).Refuses("not both")
	run(ours, "perf", "--cluster", cluster).Refuses("not --cluster")
	run(ours, "discover", "--cluster-interface", "eth?").Refuses(`no interface "eth?"`)
	byVariable := run(ours, "nodes")
	byVariable.Wait() // two at once would list each other
	byFlag := run("CO_JOIN=pipe://nobody", "nodes", "--cluster", cluster)
	table.Expect(cluster + ` +head\\x1b\[2J +` + n.ID().String() + ` +` + n.Addr() + ` +row=2\n`)
	table.Succeeds()
	asJSON.Succeeds()
	var found []discoveredNode
	if err := json.Unmarshal([]byte(asJSON.Stdout()), &found); err != nil || len(found) != 1 || found[0].ID != n.ID() {
		t.Errorf("%v in %s", err, asJSON.Stdout())
	}
	for _, p := range []*proctest.Process{byVariable, byFlag} {
		if p.Succeeds(); !strings.Contains(p.Stdout(), `head\x1b`) {
			t.Errorf("nodes printed %s", p.Text())
		}
	}
	if code := nobody.Wait(); code != cli.NotFound {
		t.Errorf("exit code %d for an empty cluster: %s", code, nobody.Text())
	}
}
