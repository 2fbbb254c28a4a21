package operator_test

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/proctest"
)

const examples = "../../examples/installation/"

func TestPromtoolAcceptsTheMetricsAndTheRules(t *testing.T) {
	promtool := needs(t, "promtool", "prometheus")
	app := proctest.StartProgram(t, wall, nil, "-layout=2x1", "-size=32x32", "-frames=0", "-out=", "-metrics=:0", "-multicast", conntest.Group(t), "-co-labels", "row=\"1\\\n.")
	url, tile := app.Expect(`metrics at (\S+)\n`)[0], app.Number(`tile \d is process (\d+)`)
	app.Expect("2 of 2 tiles")
	kill(t, tile) // for a finding
	app.Expect("1 of 2 tiles")
	response, err := http.Get(url)
	check(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	check(t, err)
	for _, args := range []string{"check metrics", "check rules --lint-fatal " + examples + "alerts.yml", "test rules " + examples + "alerts_test.yml"} {
		cmd := exec.Command(promtool, strings.Fields(args)...)
		cmd.Stdin = bytes.NewReader(metrics)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
	rules, err := os.ReadFile(examples + "alerts.yml")
	check(t, err)
	for _, name := range regexp.MustCompile(`collage_\w+`).FindAllString(string(rules), -1) {
		if !bytes.Contains(metrics, []byte("\n"+name+"{")) {
			t.Errorf("the rules use %s, which is not among the metrics", name)
		}
	}
}

func kill(t *testing.T, pid int) {
	p, err := os.FindProcess(pid)
	check(t, err)
	check(t, p.Kill())
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	analyze, dir := needs(t, "systemd-analyze", "systemd"), t.TempDir()
	paths, _ := filepath.Glob(examples + "*.service")
	if len(paths) != 3 {
		t.Fatalf("the units are %v", paths)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		unit := strings.ReplaceAll(string(text), "/usr/local/bin", filepath.Dir(wall)) // it looks for the programs
		installed := filepath.Join(dir, filepath.Base(path))
		check(t, os.WriteFile(installed, []byte(unit), 0o644))
		// An unknown key is only a warning.
		if out, err := exec.Command(analyze, "verify", installed).CombinedOutput(); err != nil || bytes.Contains(out, []byte(dir)) {
			t.Errorf("%s: %v\n%s", path, err, out)
		}
		command := strings.Fields(strings.ReplaceAll(regexp.MustCompile(`ExecStart=(.*)`).FindStringSubmatch(unit)[1], "%i", "0"))
		proctest.StartProgram(t, command[0], nil, append(command[1:], "--help")...).Succeeds()
	}
}
