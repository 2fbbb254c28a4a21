// Package proctest runs a package main as real processes, and reads what they print.
package proctest

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// asProgram makes the test binary the program, for the tests and for the program's own children.
const asProgram = "PROCTEST_MAIN"

// Limit bounds each wait; only a failing test reaches it.
const Limit = 40 * time.Second

// Main is the body of a program's TestMain.
func Main(m *testing.M, main func()) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// A Process is a running program.
type Process struct {
	t     *testing.T
	cmd   *exec.Cmd
	ended chan struct{} // it and all that share its output have ended
	wrote chan struct{}
	seen  [2]int // how much of each stream Expect has passed

	mu     sync.Mutex
	output bytes.Buffer // both streams, each in its own order
	stdout bytes.Buffer
	stderr bytes.Buffer
}

// Start runs the program in an empty directory, and kills it at the end of the test.
// It inherits the environment, less the CO_ variables.
func Start(t *testing.T, args ...string) *Process {
	t.Helper()
	return StartEnv(t, nil, args...)
}

// StartEnv is Start with more variables, each as NAME=value.
func StartEnv(t *testing.T, env []string, args ...string) *Process {
	t.Helper()
	return StartProgram(t, self(t), env, args...)
}

// StartMerged is Start with standard error sent to standard output, which keeps all lines in order.
func StartMerged(t *testing.T, args ...string) *Process {
	t.Helper()
	return start(t, self(t), nil, true, args)
}

// StartProgram is StartEnv for another executable.
func StartProgram(t *testing.T, program string, env []string, args ...string) *Process {
	t.Helper()
	return start(t, program, env, false, args)
}

func self(t *testing.T) string {
	t.Helper()
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func start(t *testing.T, program string, env []string, merged bool, args []string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.Command(program, args...), ended: make(chan struct{}), wrote: make(chan struct{}, 1)}
	p.cmd.Env = []string{asProgram + "=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "CO_") {
			p.cmd.Env = append(p.cmd.Env, entry)
		}
	}
	p.cmd.Env = append(p.cmd.Env, env...)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = t.TempDir(), stream{p, &p.stdout}, stream{p, &p.stderr}
	if merged {
		p.cmd.Stderr = p.cmd.Stdout
	}
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("run with %s\n%s", strings.Join(args, " "), p.Text())
		}
	})
	return p
}

// A stream collects standard output or standard error.
type stream struct {
	p   *Process
	own *bytes.Buffer
}

func (s stream) Write(b []byte) (int, error) {
	p := s.p
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case p.wrote <- struct{}{}:
	default:
	}
	s.own.Write(b)
	return p.output.Write(b)
}

// Text returns all output so far. The order between the two streams is not exact.
func (p *Process) Text() string { return p.read(&p.output) }

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.read(&p.stdout) }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.read(&p.stderr) }

func (p *Process) read(b *bytes.Buffer) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return b.String()
}

// Dir is the process's working directory.
func (p *Process) Dir() string { return p.cmd.Dir }

// Pid is the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Expect waits for a pattern in either stream, after the previous match there, and returns its groups.
func (p *Process) Expect(pattern string) []string {
	p.t.Helper()
	re, timeout := regexp.MustCompile(pattern), time.After(Limit)
	for ended := false; ; {
		for i, text := range []string{p.Stdout(), p.Stderr()} {
			rest := text[p.seen[i]:]
			if at := re.FindStringIndex(rest); at != nil {
				p.seen[i] += at[1]
				return re.FindStringSubmatch(rest)[1:]
			}
		}
		if ended {
			p.t.Fatalf("ended without printing %q", pattern)
		}
		select {
		case <-p.wrote:
		case <-p.ended:
			ended = true
		case <-timeout:
			p.t.Fatalf("did not print %q", pattern)
		}
	}
}

// Skip makes Expect pass over the standard output so far.
func (p *Process) Skip() { p.seen[0] = len(p.Stdout()) }

// Number is Expect for a pattern whose first group is an integer.
func (p *Process) Number(pattern string) int {
	p.t.Helper()
	n, err := strconv.Atoi(p.Expect(pattern)[0])
	if err != nil {
		p.t.Fatal(err)
	}
	return n
}

// Wait returns the exit code, once the process and its children have ended.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Limit):
		p.t.Fatal("the process, or a child of it, is still running")
	}
	return p.cmd.ProcessState.ExitCode()
}

// Succeeds waits for the end, and wants exit code 0.
func (p *Process) Succeeds() {
	p.t.Helper()
	if code := p.Wait(); code != 0 {
		p.t.Fatalf("exit code %d", code)
	}
}

// Kill ends the process, and waits as Wait does.
func (p *Process) Kill() {
	p.t.Helper()
	_ = p.cmd.Process.Kill()
	p.Wait()
}

// Signal sends the process a signal.
func (p *Process) Signal(s os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.t.Fatal(err)
	}
}

// Refuses wants the process to fail with this text, without a panic, and to leave no file.
func (p *Process) Refuses(want string) {
	p.t.Helper()
	if code := p.Wait(); code == 0 || !strings.Contains(p.Text(), want) || strings.Contains(p.Text(), "panic") {
		p.t.Errorf("%v: exit code %d, and want %q in the output", p.cmd.Args[1:], code, want)
	}
	if left, _ := os.ReadDir(p.cmd.Dir); len(left) > 0 {
		p.t.Errorf("%v left %v behind", p.cmd.Args[1:], left)
	}
}
