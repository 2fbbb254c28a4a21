package main

import (
	"fmt"
	"testing"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/object"
)

func TestListingsShowEpochsStandbysAndConflicts(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 2, func(i int, cfg *co.Config) { cfg.Name = fmt.Sprint("n", i) })
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(object.Register(nodes[0], new(int), object.Name("camera"), object.Epoch(7)))
	check(barrier.New(nodes[0], 2, barrier.Name("swap"), barrier.Epoch(8)))
	check(object.Map(t.Context(), nodes[1], object.Named("camera"), new(int), object.Standby()))
	check(barrier.Map(t.Context(), nodes[1], object.Named("swap"), barrier.Standby()))
	for _, n := range nodes {
		check(object.Register(n, new(int), object.Name("twice"), object.Epoch(3)))
		check(object.Register(n, new(int)))
	}
	run := func(args ...string) *proctest.Process {
		return proctest.StartEnv(t, []string{"CO_JOIN=" + nodes[0].Addr()}, args...)
	}

	exitsWith(t, run("objects"), cli.OK,
		`LAG +EPOCH +STANDBYS\n#.* 0 +-\ncamera .* 7 +n1 \(0 behind\)\ntwice +n0 .* 3 \(conflict\) +-\n#.* 0 +-\ntwice +n1 .* 3 \(conflict\) +-\n`+
			`\nBARRIER.*\nswap .* 8 +n1 \(0 behind\)\n`)
	got := printedJSON[objectListing](t, run("objects", "--json"))
	if camera := got.Objects[1]; camera.Epoch != 7 || len(camera.Standbys) != 1 || camera.Conflict || !got.Objects[2].Conflict {
		t.Errorf("objects: %+v", got)
	}

	top := run("top")
	top.Expect(`n0 and n1 each have a master of twice, with the same epoch`)
	top.Expect(`Barrier swap .*; epoch 8, standbys: n1 \(0 behind\)\n`)
	top.Expect(`camera .* n1 \(0 behind\) +7\ntwice .* 3 \(conflict\)\n`)
}
