package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/object"
)

// savedJSON writes text to path, or to a new file if that is empty.
func savedJSON(t *testing.T, path, text string) string {
	t.Helper()
	if path == "" {
		path = filepath.Join(t.TempDir(), "wall.json")
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestServeTakesWhatGetPrints(t *testing.T) {
	t.Parallel()
	node := cotest.Cluster(t, 1)[0]
	want := []float64{1e20, -1e19, 1.2345678901234567e18, 1e300, 5e-324}
	text := "[1e20, -10000000000000000000, 1.2345678901234567e18, 1e300, 5e-324]"
	for _, name := range []string{"first", "second"} {
		proctest.Start(t, "serve", name, savedJSON(t, "", text), "--join", node.Addr()).Expect("version 1 ")
		var got []any
		if _, err := object.Fetch(t.Context(), node, object.Named(name), &got); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("%s gave %v, %v", text, got, err)
		}
		get := proctest.Start(t, "get", name, "--join", node.Addr())
		get.Succeeds()
		text = get.Stdout()
	}
}

func TestServeFollowsAFile(t *testing.T) {
	t.Parallel()
	needsSignals(t)
	type settings struct {
		Seed  uint64
		Gamma float32 `msgpack:"gamma"`
		Grid  [2]int
	}
	node := cotest.Cluster(t, 1)[0]
	path := savedJSON(t, "", "\ufeff{\"Seed\": 18446744073709551615,\r\n\"gamma\": 2.2, \"Grid\": [4, 3]}\r\n")
	p := proctest.Start(t, "serve", "settings", path, "--join", node.Addr())
	p.Expect("version 1 ")
	var got settings
	replica, err := object.Map(t.Context(), node, object.Named("settings"), &got)
	if err != nil {
		t.Fatal(err)
	}
	holds := func(version object.Version, want settings) {
		t.Helper()
		if v, err := replica.Sync(t.Context(), object.Newest); err != nil || v != version || got != want {
			t.Fatalf("version %d is %+v (%v), want %d and %+v", v, got, err, version, want)
		}
	}
	holds(1, settings{1<<64 - 1, 2.2, [2]int{4, 3}})

	savedJSON(t, path, `{"Seed": 9007199254740993}`)
	p.Expect("version 2 ")
	savedJSON(t, path, "{\n  \"Seed\": 1,,\n}")
	p.Expect("wall.json: line 2, column 13: .*version 2 stays")
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	p.Expect("no such file.*version 2 stays")
	holds(2, settings{Seed: 1<<53 + 1})

	if err := os.Rename(savedJSON(t, "", `{"gamma": 1}`), path); err != nil {
		t.Fatal(err)
	}
	p.Expect("version 3 ")
	holds(3, settings{Gamma: 1})
	p.Signal(os.Interrupt)
	exitsWith(t, p, cli.OK, "good again")
}

// None of the interfaces exists, so nothing is sent, and the error names the one that was chosen.
func TestWhichInterfaceAnAnnouncementTakes(t *testing.T) {
	t.Parallel()
	serve := []string{"serve", "x", savedJSON(t, "", "1"), "--listen=127.0.0.1:0", "--announce=wall"}
	for flags, want := range map[string]string{
		"":                          "variable0",
		"--cluster-interface=flag0": "flag0",
		"--cluster-interface=flag0 --announce-interface=variable0": "variable0",
	} {
		exitsWith(t, proctest.StartEnv(t, []string{"CO_CLUSTER_INTERFACE=variable0"}, append(serve, strings.Fields(flags)...)...), cli.Failed, want)
	}
}
