package main

import (
	"net"
	"os"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
)

func meetingPlace(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

func TestScriptsMeetTurnAfterTurn(t *testing.T) {
	t.Parallel()
	address := meetingPlace(t)
	come := func(how string) *proctest.Process {
		return proctest.Start(t, "barrier", "ready", "--height=3", "--json", how, address)
	}
	scripts := []string{"--join", "--join", "--listen"}
	running := []*proctest.Process{come(scripts[0]), come(scripts[1]), come(scripts[2])}
	for turn := range 3 {
		released := map[string]bool{}
		for i, p := range running {
			exitsWith(t, p, cli.OK, `"entered":3`)
			if released[p.Stdout()] = true; turn < 2 {
				running[i] = come(scripts[i])
			}
		}
		if len(released) != 1 {
			t.Fatalf("turn %d had several rounds: %v", turn, released)
		}
	}
}

func TestATimeoutSaysWhoCame(t *testing.T) {
	t.Parallel()
	address := meetingPlace(t)
	master := proctest.Start(t, "barrier", "ready", "--height=3", "--name=head", "--timeout=2s", "--listen", address)
	guest := proctest.Start(t, "barrier", "ready", "--height=3", "--name=left", "--join", address)
	exitsWith(t, proctest.Start(t, "barrier", "ready", "--height=2", "--join", address), cli.BadUsage, "2 here, and 3 at the master")
	exitsWith(t, master, cli.TimedOut, "2 of 3 came: head, left\n")
	exitsWith(t, guest, cli.Failed, "master")
}

func TestAScriptThatLeavesIsReplaced(t *testing.T) {
	t.Parallel()
	needsSignals(t)
	node := cotest.Cluster(t, 1)[0]
	b, err := barrier.New(node, 3, barrier.Name("ready"))
	if err != nil {
		t.Fatal(err)
	}
	come := func(name string) *proctest.Process {
		return proctest.Start(t, "barrier", "ready", "--height=3", "--name", name, "--join", node.Addr())
	}
	stays, leaves := come("stays"), come("leaves")
	for tick, end := time.Tick(meetingPoll), time.Now().Add(proctest.Limit); ; <-tick {
		status, err := b.Status(t.Context())
		if err != nil || time.Now().After(end) {
			t.Fatalf("%+v, %v", status, err)
		}
		if len(status.Waiting) == 2 {
			break
		}
	}
	leaves.Signal(os.Interrupt)
	exitsWith(t, leaves, cli.Interrupted, "^$")
	stays.Expect("leaves.*waiting for another")
	for _, p := range []*proctest.Process{come("second"), come("third"), stays} {
		p.Succeeds()
	}
}
