package main

import (
	"context"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/object"
)

type lamp struct{ Power, Angle float32 }

type stage struct {
	Zoom  float32
	Seed  uint64
	Small int8
	Title string
	Eye   [3]float32
	Lamps []lamp
	Main  lamp
	Cues  map[int]string
	Key   []byte
	ID    uuid.UUID
	When  time.Time
}

func someStage() stage {
	return stage{Title: "a", Lamps: make([]lamp, 2), Cues: map[int]string{1: "one"}, Key: []byte{1, 0xff}, When: time.Unix(1, 0).UTC()}
}

func TestSetChangesAFieldOfATypedMaster(t *testing.T) {
	t.Parallel()
	node, value, want := cotest.Cluster(t, 1)[0], someStage(), someStage()
	_, master := registered(t, node, "stage", &value)
	go func(ctx context.Context) {
		for ctx.Err() == nil {
			_, _ = master.Sync(ctx, object.Next)
			_, _ = master.Commit(ctx)
		}
	}(t.Context())
	set := func(args ...string) *proctest.Process {
		return proctest.Start(t, append([]string{"set", "stage"}, append(args, "--join", node.Addr())...)...)
	}
	const id = "6ba7b810-9dad-41d1-80b4-00c04fd430c8"
	for _, line := range []string{
		"Zoom -0.1", "Seed 18446744073709551615", "Title 12", "Eye.1 2.5", "Lamps.1.Angle 0.3", `Main {"Power":3}`,
		"Cues.1 first", "Cues.-7 back --add", "Key 0x00fe", "ID " + id, "When 2026-01-02T03:04:05+01:00",
	} {
		exitsWith(t, set(strings.Fields(line+" --wait=30s")...), cli.OK, `^version \d+ of stage has the change\n$`)
	}
	exitsWith(t, set("Zoom", "-0.1"), cli.OK, "had that value already")
	exitsWith(t, set("Zom", "1"), cli.NotFound, "has Cues, .*--add")
	exitsWith(t, set("Zoom", "big"), cli.BadUsage, "not JSON")
	exitsWith(t, set("Eye.0", `"x"`), cli.Failed, "Eye: holds only values of type float32")
	exitsWith(t, set("Small", "300", "--wait=200ms"), cli.TimedOut, "has not taken the change")
	want.Zoom, want.Seed, want.Title, want.Eye[1], want.Lamps[1].Angle, want.Main.Power = -0.1, 1<<64-1, "12", 2.5, 0.3, 3
	want.Cues, want.Key, want.ID, want.When = map[int]string{1: "first", -7: "back"}, []byte{0, 0xfe}, uuid.MustParse(id), time.Date(2026, 1, 2, 2, 4, 5, 0, time.UTC)
	var got stage
	if _, err := object.Fetch(t.Context(), node, object.Named("stage"), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}

	registered(t, node, "deaf", new(1))
	exitsWith(t, proctest.Start(t, "set", "deaf", "", "2", "--wait=200ms", "--join", node.Addr()), cli.TimedOut, "has not taken the change within 200ms")
	registered(t, node, "graph", new(1), object.Graph())
	exitsWith(t, proctest.Start(t, "set", "graph", "", "2", "--join", node.Addr()), cli.Failed, "a graph takes no changes")
}

func TestServeTakesChangesAndWarnsOfARival(t *testing.T) {
	t.Parallel()
	address := proctest.Start(t, "serve", "x", savedJSON(t, "", `{"grid": [4, 3], "old": 1}`), "--name", "first").Expect(`at (\S+)\n`)[0]
	run := func(args ...string) *proctest.Process {
		return proctest.StartEnv(t, []string{"CO_JOIN=" + address}, args...)
	}
	exitsWith(t, run("set", "x", "grid.0", `{"a": null}`), cli.OK, "version 2 ")
	exitsWith(t, run("set", "x", "old", `"text"`), cli.OK, "version 3 ")
	exitsWith(t, run("watch", "x", "--count=1", "--time"), cli.OK, `^\d{4}-\d\d-\d\dT[\d:.]{12}\S+ 3 {"grid":\[{"a":null},3\],"old":"text"}\n$`)
	exitsWith(t, run("__complete", "get", ""), cli.OK, "(?m)^x\n:4\n")
	run("serve", "x", savedJSON(t, "", "1")).Expect(`warning: first serves "x" too`)
}
