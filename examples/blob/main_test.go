package main

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/co/coproc"
)

// The lattice points in a circle of radius 100, after 512 × 512 floats went up.
const found = `uploads 1048576 bytes and finds 31417 bright pixels`

func expect(t *testing.T, cfg coproc.Config, lines ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cfg.Dir = t.TempDir()
	var out strings.Builder
	err := run(ctx, &out, cfg)
	if t.Log("\n" + out.String()); err != nil {
		t.Fatal(err)
	}
	for _, line := range append(lines,
		regexp.QuoteMeta("From a datum: [1 2 3] + [1 2 3] = [2 4 6]"),
		regexp.QuoteMeta("From a slice: [1 2 3] + [1 2 3] = [2 4 6]"),
	) {
		if !regexp.MustCompile("(?m)^" + line + "$").MatchString(out.String()) {
			t.Errorf("no line is %s", line)
		}
	}
	return out.String()
}

func TestWithoutADriver(t *testing.T) {
	expect(t, coproc.Config{NoProbe: true},
		`No CUDA or OpenCL device, so the host device stands in\.`,
		`No node has a suitable device.*`,
		`left: runs plain on host memory \(host\), `+found,
		`spare: runs plain on host memory \(host\), `+found)
}

func TestOpenCL(t *testing.T) { onKind(t, coproc.OpenCL) }
func TestCUDA(t *testing.T)   { onKind(t, coproc.CUDA) }

func onKind(t *testing.T, kind coproc.Kind) {
	devices, err := coproc.Probe()
	if err != nil {
		t.Fatal(err)
	}
	has := func(k coproc.Kind) bool {
		return slices.ContainsFunc(devices, func(d coproc.Device) bool { return d.Kind == k })
	}
	if !has(kind) || kind != coproc.CUDA && has(coproc.CUDA) {
		t.Skipf("this host's best device is not of the kind %s", kind)
	}
	on := string(kind) + ` on .* \(` + string(kind) + `\), `
	out := expect(t, coproc.Config{}, `Device: .* \(`+string(kind)+`\)`,
		`left: runs `+on+found, `right: runs `+on+found, `spare: can't run .*`)
	if strings.Contains(out, "spare: runs") {
		t.Error("a node that the plan rejected got the job")
	}
}
