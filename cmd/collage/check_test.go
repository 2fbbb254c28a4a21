package main

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/health"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
)

func scraped(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

func TestAllToolsAgreeOnADeadTileAndADeadApplication(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 3, func(i int, cfg *co.Config) { cfg.Name = []string{"app", "left", "right"}[i] })
	registered(t, nodes[0], "frame", new(int))
	swap, err := barrier.New(nodes[0], 3, barrier.Name("swap"))
	if err != nil {
		t.Fatal(err)
	}
	entered := make(chan error)
	for _, n := range nodes[1:] {
		go func() {
			b, err := barrier.Map(t.Context(), n, swap.Ref())
			if err == nil {
				_, err = object.Map(t.Context(), n, object.Named("frame"), new(int), object.Follow())
			}
			if err == nil {
				_, err = b.Enter(t.Context())
			}
			entered <- err
		}()
	}
	if _, err := swap.Enter(t.Context()); err != nil || <-entered != nil || <-entered != nil {
		t.Fatal("no first round", err)
	}
	run := func(args ...string) *proctest.Process {
		return proctest.StartEnv(t, []string{"CO_JOIN=" + nodes[1].Addr()}, args...)
	}
	metrics := run("serve", "x", savedJSON(t, "", "1"), "--metrics", ":0").Expect(`metrics at (\S+)\n`)[0]
	exports := func(pattern string) {
		waittest.Eventually(t, pattern, func() bool { return regexp.MustCompile("(?s)" + pattern).MatchString(scraped(t, metrics)) })
	}
	exitsWith(t, run("check", "--nodes", "app, left,right"), cli.OK, "^ok: nodes: 4, objects: 2, barriers: 1\n$")
	exitsWith(t, run("objects"), cli.OK, `\nswap +app +1 +3 +2 +0 +-\n`)
	exports(`collage_peers .*findings{kind="members"} 0.*barrier_rounds_total{barrier="swap",node="app"} 1.*member_late_seconds{barrier="swap",member="left"}.*replica_lag_versions{object="frame",replica="right"} 0`)
	exitsWith(t, run("check", "--nodes", "app,far"), cli.Failed, "^absent: Expected, and not in the cluster: far.\n$")

	nodes[2].Close()
	const short = `Barrier swap has 2 of its 3 members\. Missing: right\.`
	exitsWith(t, run("check"), cli.Failed, "^absent: "+short+"\n$")
	exitsWith(t, run("top", "--count=1"), cli.OK, "^"+short)
	exitsWith(t, run("doctor"), cli.Failed, "fault +health +"+short)
	exitsWith(t, run("objects"), cli.OK, `\(1 not mapped\)`)
	exports(`finding_info{kind="members",level="absent",node="right"} 1`)

	address := nodes[0].Addr()
	nodes[0].Close()
	exports(`findings{kind="no-master"} 1`)
	p := run("check", "--json", "--join", address+","+nodes[1].Addr())
	got := printedJSON[struct {
		OK       bool
		Findings []health.Verdict
	}](t, p)
	if text := fmt.Sprint(got); p.Wait() != cli.Failed || got.OK || len(got.Findings) != 2 ||
		!strings.Contains(text, "left waits for frame, which no node serves. Missing: app.") || !strings.Contains(text, "No node answers at "+address) {
		t.Errorf("got %s", text)
	}
	exitsWith(t, run("check", "--join", address), cli.Failed, "^stuck: No node answers.\nabsent: No node answers at")
}
