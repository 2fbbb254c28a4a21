// Package proctest runs an example as real processes, and reads what they print and write.
package proctest

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// asExample makes the test binary the example, for the tests and for the example's own children.
const asExample = "EXAMPLE_TEST_MAIN"

// Limit bounds each wait; only a failing test reaches it.
const Limit = 40 * time.Second

// Main is the body of an example's TestMain.
func Main(m *testing.M, main func()) {
	if os.Getenv(asExample) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// A Process is a running example.
type Process struct {
	t     *testing.T
	cmd   *exec.Cmd
	ended chan struct{} // it and all that share its output have ended
	wrote chan struct{}
	seen  int // output that Expect has passed

	mu     sync.Mutex
	output bytes.Buffer
}

// Start runs the example in an empty directory, and kills it at the end of the test.
func Start(t *testing.T, args ...string) *Process {
	t.Helper()
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p := &Process{t: t, cmd: exec.Command(program, args...), ended: make(chan struct{}), wrote: make(chan struct{}, 1)}
	p.cmd.Env = []string{asExample + "=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "CO_") {
			p.cmd.Env = append(p.cmd.Env, entry)
		}
	}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = t.TempDir(), p, p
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

// Write collects the output.
func (p *Process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case p.wrote <- struct{}{}:
	default:
	}
	return p.output.Write(b)
}

// Text returns all output so far.
func (p *Process) Text() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Expect waits for a pattern after the previous match, and returns its groups.
func (p *Process) Expect(pattern string) []string {
	p.t.Helper()
	re, timeout := regexp.MustCompile(pattern), time.After(Limit)
	for ended := false; ; {
		rest := p.Text()[p.seen:]
		if at := re.FindStringIndex(rest); at != nil {
			p.seen += at[1]
			return re.FindStringSubmatch(rest)[1:]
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

// Drew compares a PNG file in the process's directory with want, pixel for pixel.
func (p *Process) Drew(name string, want *image.RGBA) {
	p.t.Helper()
	file, err := os.ReadFile(filepath.Join(p.cmd.Dir, name))
	if err != nil {
		p.t.Fatal(err)
	}
	got, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		p.t.Fatal(err)
	}
	if got.Bounds() != want.Rect {
		p.t.Fatalf("%s is %v, want %v", name, got.Bounds(), want.Rect)
	}
	for y := range want.Rect.Dy() {
		for x := range want.Rect.Dx() {
			if c := want.RGBAAt(x, y); color.RGBAModel.Convert(got.At(x, y)) != c {
				p.t.Fatalf("pixel %d,%d of %s is %v, want %v", x, y, name, got.At(x, y), c)
			}
		}
	}
}
