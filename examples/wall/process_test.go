package main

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

	"github.com/collage/collage/examples/internal/raster"
)

// asWall makes the test binary the wall, for the tests and for the wall's own children.
const asWall = "WALL_TEST_MAIN"

// limit bounds each wait; only a failing test reaches it.
const limit = 40 * time.Second

func TestMain(m *testing.M) {
	if os.Getenv(asWall) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// process is a running wall program.
type process struct {
	t     *testing.T
	cmd   *exec.Cmd
	ended chan struct{} // it and all that share its output have ended
	wrote chan struct{}
	seen  int // output that expect has passed

	mu     sync.Mutex
	output bytes.Buffer
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p := &process{t: t, cmd: exec.Command(program, args...), ended: make(chan struct{}), wrote: make(chan struct{}, 1)}
	p.cmd.Env = []string{asWall + "=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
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
		p.kill()
		if t.Failed() {
			t.Logf("wall %s\n%s", strings.Join(args, " "), p.text())
		}
	})
	return p
}

// startTile starts a tile, and returns once it is trying to join.
func startTile(t *testing.T, index int, address string) *process {
	t.Helper()
	p := start(t, "-role", "tile", "-tile", strconv.Itoa(index), "-co-join", address)
	p.expect("joining")
	return p
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case p.wrote <- struct{}{}:
	default:
	}
	return p.output.Write(b)
}

func (p *process) text() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// expect waits for a pattern after the previous match, and returns its groups.
func (p *process) expect(pattern string) []string {
	p.t.Helper()
	re, timeout := regexp.MustCompile(pattern), time.After(limit)
	for ended := false; ; {
		rest := p.text()[p.seen:]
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

func (p *process) number(pattern string) int {
	p.t.Helper()
	n, err := strconv.Atoi(p.expect(pattern)[0])
	if err != nil {
		p.t.Fatal(err)
	}
	return n
}

// wait returns the exit code, once the process and its children have ended.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(limit):
		p.t.Fatal("the process, or a child of it, is still running")
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) succeeds() {
	p.t.Helper()
	if code := p.wait(); code != 0 {
		p.t.Fatalf("exit code %d", code)
	}
}

func (p *process) kill() {
	p.t.Helper()
	_ = p.cmd.Process.Kill()
	p.wait()
}

// showed waits for the end, and compares wall.png with this process's own
// picture of the same frame, drawn in one piece. It returns the frame's number.
func (p *process) showed(modelPath string, width, height int) int {
	p.t.Helper()
	frame := p.number(`wrote frame (\d+) to wall.png`)
	p.succeeds()
	whole, camera := image.Rect(0, 0, width, height), cameraAt(uint64(frame))
	model, err := loadModel(modelPath)
	if err != nil {
		p.t.Fatal(err)
	}
	file, err := os.ReadFile(filepath.Join(p.cmd.Dir, "wall.png"))
	if err != nil {
		p.t.Fatal(err)
	}
	got, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		p.t.Fatal(err)
	}
	if got.Bounds() != whole {
		p.t.Fatalf("wall.png is %v, want %v", got.Bounds(), whole)
	}
	want, lit := raster.New(whole.Max, whole).Draw(model, camera), 0
	for y := range whole.Dy() {
		for x := range whole.Dx() {
			c := want.RGBAAt(x, y)
			if color.RGBAModel.Convert(got.At(x, y)) != c {
				p.t.Fatalf("pixel %d,%d is %v, want %v", x, y, got.At(x, y), c)
			}
			if c.R > c.B { // the model is warm and the backdrop cool
				lit++
			}
		}
	}
	if lit < whole.Dx()*whole.Dy()/20 {
		p.t.Fatalf("only %d pixels show the model", lit)
	}
	return frame
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// tetrahedron writes a model that costs next to nothing to draw.
func tetrahedron(t *testing.T) string {
	return writeFile(t, "four.obj", "v 1 1 1\nv 1 -1 -1\nv -1 1 -1\nv -1 -1 1\nf 1 2 3\nf 1 4 2\nf 1 3 4\nf 2 4 3\n")
}
