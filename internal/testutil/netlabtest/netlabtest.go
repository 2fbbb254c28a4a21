// Package netlabtest runs a test on a private cluster of network namespaces, which
// .ci/netlab builds. Such a test is named TestNetlab..., by which CI finds it:
//
//	func TestNetlabLoss(t *testing.T) {
//		if !netlabtest.Inside(t, "--hosts", "2", "--loss", "5") {
//			return
//		}
//		netlabtest.On(t, 1, func() { /* open host 1's sockets */ })
//	}
package netlabtest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	enable = "CO_TEST_NETLAB"
	inner  = "CO_TEST_NETLAB_INNER" // the name of the test that the lab was built for
	limit  = 2 * time.Minute
)

// Inside runs this test or subtest again in a lab with the given flags, passes its outcome on
// and returns false. In that second run it returns true. It skips the test unless
// CO_TEST_NETLAB=1, the user is root and netlab's tools are installed.
func Inside(t *testing.T, flags ...string) bool {
	t.Helper()
	if name := os.Getenv(inner); name != "" {
		if name != t.Name() {
			t.Fatalf("already in the lab of %s", name)
		}
		return true
	}
	if !strings.HasPrefix(t.Name(), "TestNetlab") {
		t.Fatal("the test's name must begin with TestNetlab, or CI does not run it")
	}
	if reason := unavailable(); reason != "" {
		t.Skip(reason)
	}
	out, err := rerun(t, flags)
	// The inner run's verdicts are marked, so that no tool takes them for this run's.
	quoted := "| " + strings.ReplaceAll(strings.TrimSpace(out), "\n", "\n| ")
	switch {
	case err != nil:
		t.Fatalf("in netlab %s: %v\n%s", strings.Join(flags, " "), err, quoted)
	case strings.Contains(out, "--- SKIP: "+t.Name()):
		t.Skipf("skipped in netlab:\n%s", quoted)
	case !strings.Contains(out, "--- PASS: "+t.Name()+" "):
		t.Fatalf("did not run in netlab:\n%s", quoted)
	}
	t.Logf("in netlab %s:\n%s", strings.Join(flags, " "), quoted)
	return false
}

func unavailable() (reason string) {
	switch {
	case os.Getenv(enable) != "1":
		return "needs " + enable + "=1 and root, to make network namespaces"
	case runtime.GOOS != "linux" || os.Geteuid() != 0:
		return "needs root on Linux, to make network namespaces"
	}
	for _, tool := range []string{"bash", "ip", "tc", "nft", "ethtool", "unshare"} {
		if _, err := exec.LookPath(tool); err != nil {
			return "needs " + tool + " (apt-get install iproute2 nftables ethtool)"
		}
	}
	return ""
}

func rerun(t *testing.T, flags []string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	netlab, err := script()
	if err != nil {
		return "", err
	}
	levels := strings.Split(t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	// The inner run times out first, and so shows its goroutines.
	timeout := limit
	if deadline, ok := t.Deadline(); ok {
		timeout = max(time.Second, min(timeout, time.Until(deadline)*4/5))
	}
	ctx, cancel := context.WithTimeout(t.Context(), timeout+10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, netlab, flags...)
	cmd.Args = append(cmd.Args, "--", self, "-test.v", "-test.run="+strings.Join(levels, "/"), "-test.timeout="+timeout.String())
	cmd.Env = append(os.Environ(), inner+"="+t.Name())
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// script finds netlab above the directory of the package under test.
func script() (string, error) {
	dir, err := os.Getwd()
	for err == nil {
		path := filepath.Join(dir, ".ci", "netlab")
		if _, err := os.Stat(path); err == nil || dir == filepath.Dir(dir) {
			return path, err
		}
		dir = filepath.Dir(dir)
	}
	return "", err
}

// On runs f in the network namespace of a host, counted from 1. Sockets that f makes stay
// there. Goroutines that it starts do not: they run beside the bridge, where no host can
// be reached, so whatever dials later needs a process of its own, from Command.
func On(t testing.TB, host int, f func()) {
	t.Helper()
	if os.Getenv(inner) == "" {
		t.Fatal("netlabtest.On works only where Inside has returned true")
	}
	leave, err := enter(namespace(host))
	if err != nil {
		t.Fatalf("enter host %d: %v", host, err)
	}
	defer func() {
		if err := leave(); err != nil {
			t.Fatalf("leave host %d: %v", host, err)
		}
	}()
	f()
}

// Command is exec.Command on a host. The process is the program itself, so signals reach it.
func Command(host int, name string, args ...string) *exec.Cmd {
	return exec.Command("ip", append([]string{"netns", "exec", namespace(host), name}, args...)...)
}

// IP is the IPv4 address of a host's eth0.
func IP(host int) string { return "198.18.0." + strconv.Itoa(host) }

func namespace(host int) string { return "h" + strconv.Itoa(host) }
