package main

import (
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/coproc"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
)

func TestThePrintedCommandStartsATileAndNoSecond(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs a POSIX shell")
	}
	app := start(t, "-role", "app", "-layout", "1x1", "-size", "40x30", "-frames", "0", "-model", tetrahedron(t),
		"-co-secret-file", writeFile(t, "it's secret", rand.Text()+rand.Text()), "-multicast", conntest.Group(t))
	line := app.Expect(`start them like this:\n  (.*)\n`)[0]
	ended := make(chan *proctest.Process, 2)
	for range 2 {
		tile := proctest.StartProgram(t, "sh", nil, "-c", "exec "+line)
		app.Expect("1 of 1 tiles|a second process")
		ended <- tile
	}
	waittest.Eventually(t, "the application has noticed", func() bool { return strings.Contains(app.Text(), "a second process shows tile 0") })
	first, second := <-ended, <-ended
	waittest.Eventually(t, "one of the two ends", func() bool {
		return strings.Contains(first.Text()+second.Text(), "another process shows -tile 0 already")
	})
	app.Skip()
	app.Expect("1 of 1 tiles")
}

func TestAnOperatorAimsTheCameraAndSeesMetricsAndDevices(t *testing.T) {
	t.Parallel()
	app := start(t, "-layout", "1x1", "-size", "40x30", "-frames", "0", "-model", tetrahedron(t), "-metrics", ":0", "-devices")
	url, address := app.Expect(`metrics at (\S+)\n`)[0], app.Expect(`application at (\S+)\n`)[0]
	ctx, node := t.Context(), cotest.Cluster(t, 1, func(_ int, cfg *co.Config) { cfg.Join = []string{address} })[0]
	var frame Frame
	replica, err := object.Map(ctx, node, object.Named("frame"), &frame, object.Writable())
	if err != nil {
		t.Fatal(err)
	}
	frame.Camera.Yaw, frame.Done, frame.Layout.Grid.X = -1.1, true, 9
	err = replica.Commit(ctx)
	for still := 0; err == nil && still < 3; {
		if _, err = replica.Sync(ctx, object.Next); frame.Camera.Yaw == -1.1 {
			still++
		}
		if frame.Done || frame.Layout.Grid.X != 1 || frame.Number > 2000 {
			t.Fatalf("got %+v", frame)
		}
	}
	report, failure := coproc.ReportOf(ctx, node.Peers()[0])
	if err = errors.Join(err, failure); err != nil || report.CPUs == 0 {
		t.Fatal(report, err)
	}
	app.Expect(`(?s)(frame +\d+ .*){2}`) // by now tile 0 has long waited for the other voters
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); !regexp.MustCompile(`(?s){kind="no-master"} 0.*barrier_height{barrier="swap",node="app"} 2`).Match(text) {
		t.Errorf("the metrics are %s", text)
	}
}
