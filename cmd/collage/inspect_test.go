package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/object"
)

// exitsWith waits for the end, and wants a code and a pattern in the output.
// exitsWith matches standard output followed by standard error, as the two interleave by chance.
func exitsWith(t *testing.T, p *proctest.Process, code int, pattern string) {
	t.Helper()
	if got := p.Wait(); got != code || !regexp.MustCompile(pattern).MatchString(p.Stdout()+p.Stderr()) {
		t.Errorf("exit code %d, want %d and %q in:\n%s", got, code, pattern, p.Text())
	}
}

func printedJSON[T any](t *testing.T, p *proctest.Process) (v T) {
	t.Helper()
	p.Wait()
	if err := json.Unmarshal([]byte(p.Stdout()), &v); err != nil {
		t.Fatalf("%v in:\n%s", err, p.Text())
	}
	return v
}

func registered(t *testing.T, n *co.Node, name string, value any, opts ...object.RegisterOption) (commit func(), m *object.Master) {
	t.Helper()
	m, err := object.Register(n, value, append(opts, object.Name(name))...)
	if err != nil {
		t.Fatal(err)
	}
	return func() {
		t.Helper()
		if _, err := m.Commit(t.Context()); err != nil {
			t.Fatal(err)
		}
	}, m
}

func needsSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows can't send a process Ctrl-C")
	}
}

func TestListingsAndGet(t *testing.T) {
	t.Parallel()
	const escape = "\x1b[2J\u009b\x7f\u202e"
	nodes := cotest.Cluster(t, 2, func(i int, cfg *co.Config) {
		cfg.Name, cfg.Labels = fmt.Sprint("n", i, escape), map[string]string{"row": escape}
	})
	value := struct {
		Zoom   float64
		Title  string
		Points []int
	}{math.NaN(), escape, make([]int, 100)}
	commit, master := registered(t, nodes[1], "camera", &value, object.Keep(2))
	registered(t, nodes[0], escape, new(int))
	if _, err := object.Map(t.Context(), nodes[0], master.Ref(), new(any)); err != nil {
		t.Fatal(err)
	}
	for value.Zoom = 1; value.Zoom < 3; value.Zoom++ {
		commit()
	}
	if _, err := barrier.New(nodes[1], 5, barrier.Name("swap")); err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) *proctest.Process {
		p := proctest.StartEnv(t, []string{"CO_JOIN=" + nodes[0].Addr()}, args...)
		if p.Wait(); strings.ContainsAny(p.Text(), "\x1b\u009b\x7f\u202e") {
			t.Errorf("%v printed a control character: %q", args, p.Text())
		}
		return p
	}

	exitsWith(t, run("nodes"), cli.OK, `\nn0\\x1b.* tcp://.* row=\\x1b.*\nn1.*\n$`)
	if got := printedJSON[[]nodeRow](t, run("nodes", "--json")); len(got) != 2 || got[1].ID != nodes[1].ID() || got[1].Name != "n1"+escape || got[1].Peers != 1 {
		t.Errorf("nodes: %+v", got)
	}
	exitsWith(t, run("objects"), cli.OK, `\ncamera +n1\S+ +3 +\d+ B +1 +2 \(n0\S+\)\n\nBARRIER.*\nswap +n1\S+ +1 +5 +1 +0 +\(4 not mapped\)\n`)
	if got := printedJSON[objectListing](t, run("objects", "--json")); len(got.Objects) != 2 || got.Objects[1].Replicas[0].Lag != 2 || got.Barriers[0].Height != 5 {
		t.Errorf("objects: %+v", got)
	}
	if got := printedJSON[map[string]any](t, run("get", "camera@1")); got["Zoom"] != "NaN" || got["Title"] != escape {
		t.Errorf("get: %v", got)
	}
	exitsWith(t, run("get", "camera", "Points"), cli.OK, `"\$length": 100`)
	if got := printedJSON[[]int](t, run("get", "camera", "Points", "--full")); len(got) != 100 {
		t.Errorf("get --full: %v", got)
	}
	exitsWith(t, run("get", "#"+master.Ref().ID.String(), "Zoom"), cli.OK, `^2\n$`)
	exitsWith(t, run("get", "camera", "Zom"), cli.NotFound, "has Points, Title, Zoom")
	exitsWith(t, run("get", "kamera", "--timeout=700ms"), cli.NotFound, "kamera")
	exitsWith(t, run("get", "camera@9", "--timeout=700ms"), cli.TimedOut, "camera")
}

type packedCount struct{ N byte }

func (c *packedCount) Pack() ([]byte, error) { return []byte{c.N}, nil }
func (c *packedCount) Unpack(change []byte) error {
	c.N = change[0]
	return nil
}

func TestWatch(t *testing.T) {
	t.Parallel()
	node := cotest.Cluster(t, 1)[0]
	value := map[string]int{"N": 1}
	commit, master := registered(t, node, "count", &value)
	all := proctest.Start(t, "watch", "count", "N", "--join", node.Addr())
	two := proctest.Start(t, "watch", "count", "--json", "--count=2", "--join", node.Addr())
	all.Expect("1 1\n")
	two.Expect("\n")
	for _, value = range []map[string]int{{"N": 20}, {}, {"N": 40}} {
		commit()
	}
	exitsWith(t, two, cli.OK, `^{"version":1,"value":{"N":1}}\n{"version":2,"value":{"N":20}}\n$`)
	master.Close()
	exitsWith(t, all, cli.Failed, "after version 4: .*master")
	if got := all.Stdout(); got != "1 1\n2 20\n3 null\n4 40\n" {
		t.Errorf("watch printed %q", got)
	}

	packed := packedCount{1}
	commit, _ = registered(t, node, "packed", &packed)
	p := proctest.Start(t, "watch", "packed", "N", "--count=3", "--join", node.Addr())
	for ; packed.N < 3; commit() {
		p.Expect(fmt.Sprintf("%d %[1]d\n", packed.N))
		packed.N++
	}
	exitsWith(t, p, cli.OK, "3 3\n")
}

func TestWatchCatchesUp(t *testing.T) {
	t.Parallel()
	needsSignals(t)
	node := cotest.Cluster(t, 1)[0]
	var value struct {
		N    int
		Text string
	}
	commit, _ := registered(t, node, "fast", &value)
	p := proctest.Start(t, "watch", "fast", "--max-backlog=1", "--join", node.Addr())
	p.Expect("1 {")
	// Printing a version takes far longer than making it, so the watcher falls behind.
	for value.N = 1; value.N < 1000 && !strings.Contains(p.Stderr(), "fell behind"); value.N++ {
		value.Text = strings.Repeat(string(rune(1+value.N%2)), 50_000)
		commit()
	}
	value.Text = "the end"
	commit()
	p.Expect("the end")
	p.Signal(os.Interrupt)
	if code := p.Wait(); code != cli.OK || !strings.Contains(p.Stderr(), "fell behind") {
		t.Errorf("exit code %d after %q", code, p.Stderr())
	}
}

func TestGetAndWatchReadTheWall(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "wall.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "../../examples/wall").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wall := proctest.StartProgram(t, program, nil, "-layout=1x1", "-size=32x32", "-frames=0", "-out=")
	address := wall.Expect(`application at (\S+)\n`)[0]
	camera := printedJSON[map[string]any](t, proctest.Start(t, "get", "frame", "Camera", "--join", address))
	if len(camera) == 0 {
		t.Fatal("the camera has no fields")
	}
	watch := proctest.Start(t, "watch", "frame", "Camera", "--json", "--count=3", "--join", address)
	watch.Succeeds()
	versions, views := []int{}, map[string]bool{}
	for line := range strings.Lines(watch.Stdout()) {
		var got struct {
			Version int
			Value   map[string]any
		}
		if err := json.Unmarshal([]byte(line), &got); err != nil || len(got.Value) != len(camera) {
			t.Fatalf("%q is not a camera like %v: %v", line, camera, err)
		}
		versions, views[fmt.Sprint(got.Value)] = append(versions, got.Version), true
	}
	if len(versions) != 3 || versions[2] != versions[0]+2 || len(views) != 3 {
		t.Errorf("want three versions in a row of a moving camera:\n%s", watch.Stdout())
	}
	exitsWith(t, proctest.Start(t, "get", "mesh", "--join", address), cli.OK, `"\$length"`)
}
