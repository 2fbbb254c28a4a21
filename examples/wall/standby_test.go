//go:build unix

package main

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func signalProcess(t *testing.T, pid int, s syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, s); err != nil {
		t.Fatal(err)
	}
}

// startPair runs -standby, and returns the applications' processes once all is in step.
func startPair(t *testing.T, model string, args ...string) (parent *process, app, standby int) {
	t.Helper()
	parent = start(t, append([]string{"-standby", "-model", model, "-size", "40x30", "-frames", "0", "-grace", "30s"}, args...)...)
	parent.Expect("standby stands by")
	parent.Expect("4 of 4 tiles")
	pid := func(name string) int {
		n, _ := strconv.Atoi(regexp.MustCompile(name + ` is process (\d+)`).FindStringSubmatch(parent.Text())[1])
		return n
	}
	return parent, pid("app"), pid("standby")
}

func TestStandbyGoesOnAfterAKill(t *testing.T) {
	t.Parallel()
	model := tetrahedron(t)
	parent, app, _ := startPair(t, model, "-serve")
	signalProcess(t, app, syscall.SIGKILL)
	from := parent.Number(`standby takes over at frame (\d+)`)

	url := parent.Expect(`watch the wall at (\S+) `)[0]
	if !strings.Contains(parent.Text()[:strings.Index(parent.Text(), "takes over")], url) {
		t.Errorf("the page has moved to %s", url)
	}
	parent.Expect("4 of 4 tiles")
	response, err := http.Get(url + "figures")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), `"InStep":[true,true,true,true]`) {
		t.Errorf("the standby's page says %s", body)
	}

	parent.Signal(os.Interrupt)
	if last := parent.showed(model, 80, 60); from < 2 || last <= from {
		t.Errorf("the standby went from frame %d to %d", from, last)
	}
}

func TestThawedApplicationStandsByAndIsHandedTheWall(t *testing.T) {
	t.Parallel()
	model := tetrahedron(t)
	parent, app, standby := startPair(t, model, "-co-peer-timeout", "2s")
	signalProcess(t, app, syscall.SIGSTOP)
	parent.Expect("standby takes over")
	signalProcess(t, app, syscall.SIGCONT)
	parent.Expect("app stands by")
	parent.Expect("4 of 4 tiles")

	signalProcess(t, standby, syscall.SIGHUP)
	parent.Expect("app takes over")
	parent.Expect("4 of 4 tiles")
	parent.Signal(os.Interrupt)
	parent.showed(model, 80, 60)
}

func TestWallWithAStandbyEndsByItself(t *testing.T) {
	t.Parallel()
	model := tetrahedron(t)
	parent := start(t, "-standby", "-model", model, "-size", "40x30", "-frames", "20", "-grace", "30s")
	if frame := parent.showed(model, 80, 60); frame != 20 || strings.Contains(parent.Text(), "takes over") {
		t.Errorf("the wall ended at frame %d, after:\n%s", frame, parent.Text())
	}
}

func TestStandbyByHandServesATileThatRestarts(t *testing.T) {
	t.Parallel()
	model := tetrahedron(t)
	app, tiles, address := startWall(t, model, "-grace", "30s")
	standby := start(t, "-role", "standby", "-co-join", address)
	address = standby.Expect(`standby at (\S+)\n`)[0]
	standby.Expect("stands by")
	app.Expect("4 of 4 tiles")
	if strings.Contains(standby.Text(), "takes over") {
		t.Fatal("the standby took over from a running application")
	}

	// One projector dies with the application.
	tiles[3].Kill()
	app.Kill()
	standby.Expect("3 of 4 tiles")
	tiles[3] = startTile(t, 3, address)
	standby.Expect("tile 3 is in step")

	// The application comes back as the standby, though it has another model.
	app = start(t, "-role", "app", "-co-join", address)
	app.Expect("app stands by")
	standby.Signal(os.Interrupt)
	standby.showed(model, 80, 60)
	for _, p := range append(tiles, app) {
		p.Succeeds()
	}
}
