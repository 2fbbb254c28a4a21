//go:build unix

package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/collage/collage/internal/testutil/proctest"
)

func TestRunExitCodes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"-n 2 --no-join -x A=b printenv A", 0, "[1] b\n"},
		{"--no-join echo -n --help", 0, "[0] --help\n"},
		{"-- /no/such/program", 127, "rank 0 on localhost ended with exit code 127"},
		{"--timeout 300ms sleep 60", 4, "still waiting for rank 0 on localhost"},
		{"-n 0 true", 2, "want 1 or more"},
		{"--hosts=-oProxyCommand=x true", 2, "is not a host"},
		{"--hostfile missing true", 2, "missing"},
		{"-x CO_SECRET=abc true", 2, "export CO_SECRET"},
		{"-x 1=2 true", 2, "NAME=value"},
	} {
		p := proctest.Start(t, append([]string{"run"}, strings.Fields(c.args)...)...)
		if code := p.Wait(); code != c.code || !strings.Contains(p.Text(), c.want) {
			t.Errorf("run %s: exit code %d, want %d and %q", c.args, code, c.code, c.want)
		}
	}
}

func TestRunLeavesNoProcess(t *testing.T) {
	t.Parallel()
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		// The pipe ends when the last process that holds it does.
		path := filepath.Join(t.TempDir(), "held")
		if err := syscall.Mkfifo(path, 0o600); err != nil {
			t.Fatal(err)
		}
		held, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer held.Close()
		p := proctest.Start(t, "run", "-n", "2", "--no-join", "--grace", "200ms", "sh", "-c",
			`trap '' TERM; exec 5>"$0"; sleep 60 & echo up; wait`, path)
		p.Expect(`(?s)up.*up`)
		p.Signal(signal)
		if got := p.Wait(); got != code {
			t.Errorf("%v: exit code %d", signal, got)
		}
		_ = held.SetReadDeadline(time.Now().Add(20 * time.Second))
		if _, err := io.ReadAll(held); err != nil {
			t.Errorf("%v: a process is left: %v", signal, err)
		}
	}
}
