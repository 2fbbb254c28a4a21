//go:build linux || darwin

package coproc

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
)

func TestTwoProcessesCompeteForTheLastDevice(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	h := declared(t, dir, cards(2)...)
	acquired(t, h, Request{})
	env := []string{"CO_LEASE_DIR=" + dir}
	winner, loser := proctest.StartEnv(t, env, "local"), proctest.StartEnv(t, env, "local")
	won, lost := winner.Expect(`result: (.*)\n`)[0], loser.Expect(`result: (.*)\n`)[0]
	if lost == "held" {
		winner, won, lost = loser, lost, won
	}
	if won != "held" || lost != "busy true" {
		t.Fatalf("the results are %q and %q", won, lost)
	}

	winner.Signal(syscall.SIGSTOP)
	wantError(t, errorOf(h.Acquire(within(t, 200*time.Millisecond), Request{Share: 0.001})), ErrBusy, context.DeadlineExceeded)
	if state, err := exec.Command("ps", "-o", "state=", "-p", fmt.Sprint(winner.Pid())).Output(); err == nil && !strings.Contains(string(state), "T") {
		t.Errorf("the holder is in state %q, not stopped", state)
	}
	if got := must(h.Report()).Devices[1].Holders; len(got) != 1 || got[0] != (Holder{"child", winner.Pid(), 1}) {
		t.Errorf("holders are %v", got)
	}
	winner.Kill()
	wantFree(t, h, 0, 1)
	must(h.TryAcquire(Request{}))
}

func TestALostHolderFreesItsLeaseOnAPeer(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		node := cotest.Cluster(t, 1, func(_ int, cfg *co.Config) { cfg.PeerTimeout = 1500 * time.Millisecond })[0]
		h := served(t, node, t.TempDir(), card())
		holder := proctest.Start(t, "remote", node.Addr())
		holder.Expect("result: held")
		wantFree(t, h, 0)
		holder.Signal(signal)
		acquired(t, h, Request{})
	}
}
