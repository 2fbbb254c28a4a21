package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
)

// withInput starts the command with a pipe as its standard input.
func withInput(t *testing.T, args ...string) (*proctest.Process, io.WriteCloser) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if exec.Command("mkfifo", path).Run() != nil {
		t.Skip("needs mkfifo")
	}
	self, _ := os.Executable()
	p := proctest.StartProgram(t, "sh", nil, append([]string{"-c", `exec "$@" <"$0"`, path, self}, args...)...)
	input, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = input.Close() })
	return p, input
}

func TestASavedObjectIsServedExactly(t *testing.T) {
	t.Parallel()
	type ring struct {
		Stage stage
		Next  *ring
	}
	live, later := cotest.Cluster(t, 1)[0], cotest.Cluster(t, 1)[0]
	tree, graph := ring{Stage: someStage()}, ring{Stage: someStage()}
	graph.Next = &ring{Next: &graph}
	registered(t, live, "tree", &tree)
	registered(t, live, "graph", &graph, object.Graph())
	for name, want := range map[string]*ring{"tree": &tree, "graph": &graph} {
		path := filepath.Join(t.TempDir(), "saved")
		save := func(args ...string) *proctest.Process {
			return proctest.StartEnv(t, []string{"CO_JOIN=" + live.Addr()}, append([]string{"save"}, args...)...)
		}
		exitsWith(t, save("absent", path, "--timeout=300ms"), cli.NotFound, "absent")
		exitsWith(t, save(name, path), cli.OK, "saved version 1")
		exitsWith(t, save(name, path), cli.Failed, "exists.*--force")
		exitsWith(t, save("absent", path, "--force", "--timeout=300ms"), cli.NotFound, "absent")
		if left, _ := filepath.Glob(filepath.Dir(path) + "/*"); len(left) != 1 {
			t.Errorf("there are %v", left)
		}
		proctest.Start(t, "serve", "copy of "+name, path, "--join", later.Addr()).Expect("version 1 ")
		var got ring
		if _, err := object.Fetch(t.Context(), later, object.Named("copy of "+name), &got); err != nil || !reflect.DeepEqual(&got, want) {
			t.Errorf("the %s came back as %+v, %v", name, got, err)
		}
	}
}

func TestServeReadsStandardInputAndWatchOutlivesIt(t *testing.T) {
	t.Parallel()
	node := cotest.Cluster(t, 1)[0]
	serve, input := withInput(t, "serve", "x", "-", "--join", node.Addr())
	fmt.Fprint(input, "\ufeff{\"n\":\n1}\n")
	watch := proctest.Start(t, "watch", "x", "n", "--follow", "--join", node.Addr())
	watch.Expect("1 1\n")
	fmt.Fprint(input, `{"n": 2} {"n": 3,}`)
	watch.Expect("2 2\n")
	serve.Expect("read no further: value 3: .*comma.*version 2 stays")
	serve.Kill()
	watch.Expect("the master has gone after version 2")
	serve, input = withInput(t, "serve", "x", "-", "--join", node.Addr())
	fmt.Fprint(input, `{"n": 4}`)
	input.Close()
	watch.Expect("1 4\n")
	serve.Signal(os.Interrupt)
	serve.Succeeds()
}

func TestRecordAndReplay(t *testing.T) {
	t.Parallel()
	needsSignals(t)
	live, later, value := cotest.Cluster(t, 1)[0], cotest.Cluster(t, 1)[0], 1
	path := filepath.Join(t.TempDir(), "show.rec")
	record := proctest.Start(t, "record", "n", "--out", path, "--join", live.Addr())
	commit, _ := registered(t, live, "n", &value)
	record.Expect("recording to")
	for value < 5 {
		value++
		commit()
	}
	replay := func(args ...string) *proctest.Process {
		return proctest.Start(t, append([]string{"replay", path, "--join", later.Addr()}, args...)...)
	}
	waittest.Eventually(t, "the file has all", func() bool { return replay("--from=5").Wait() == cli.OK })
	record.Kill()
	exitsWith(t, replay(), cli.OK, `(?s)played n version 5 .*cut short.*killed|cut short.*killed.*played n version 5 `)
	exitsWith(t, proctest.Start(t, "replay", path, "--join", live.Addr()), cli.Failed, `is the master of "n": stop it first`)

	held := replay("--from=3", "--replicas=1", "--hold", "--speed=2")
	exitsWith(t, proctest.Start(t, "watch", "n", "--count=3", "--join", later.Addr()), cli.OK, "^3 3\n4 4\n5 5\n$")
	held.Expect("played")
	exitsWith(t, proctest.Start(t, "get", "n", "--join", later.Addr()), cli.OK, "^5\n$")
	held.Signal(os.Interrupt)
	held.Succeeds()

	stepped, keys := withInput(t, "replay", path, "--step", "--join", later.Addr())
	fmt.Fprintln(keys)
	stepped.Expect("serving n version 2 ")
	exitsWith(t, proctest.Start(t, "get", "n", "--join", later.Addr()), cli.OK, "^2\n$")
	stepped.Kill()

	data, _ := os.ReadFile(path)
	data[len(data)-6] ^= 1
	savedJSON(t, path, string(data))
	exitsWith(t, replay(), cli.Failed, `show.rec: after n@4, .* damaged in record 6, at byte \d+`)
}

func TestMessagesNameFlags(t *testing.T) {
	t.Parallel()
	exitsWith(t, proctest.Start(t, "--version"), cli.OK, `^collage \S+ go`)
	exitsWith(t, proctest.Start(t, "serve", "x", savedJSON(t, "", "1"), "--listen", "tcp://:0"), cli.Failed, "from --secret-file or CO_SECRET, or --insecure on")
	exitsWith(t, proctest.Start(t, "run", "-f", savedJSON(t, "", "\nhosts = 'x'")), cli.BadUsage, `wall.json:2: hosts: no such key`)
	node := cotest.Cluster(t, 1)[0]
	registered(t, node, "long", new(make([]int, 100)))
	get := proctest.Start(t, "get", "long", "--join", node.Addr())
	if get.Succeeds(); !strings.Contains(get.Stderr(), "--full") || strings.Contains(get.Stdout(), "--full") {
		t.Errorf("get said %q", get.Stderr())
	}
}
