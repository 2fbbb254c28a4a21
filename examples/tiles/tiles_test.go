package main

import (
	"bytes"
	"image"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/collage/collage/examples/internal/pictest"
	"github.com/collage/collage/internal/testutil/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m, main) }

// The picture has 4×3 tiles, and those at its right and lower edges are cut short.
var whole = image.Rect(0, 0, 230, 140)

func start(t *testing.T, args ...string) *proctest.Process {
	t.Helper()
	return proctest.StartMerged(t, append([]string{"-size", "230x140", "-samples", "2", "-frames", "3"}, args...)...)
}

// alone draws a frame in one piece, with no node, group or queue.
func alone(frame int) *image.RGBA { return membersAt(frame).scene().Draw(whole.Max, whole, 2) }

// finished checks the picture and the counts, and returns how many tiles were redelivered.
func finished(t *testing.T, app *proctest.Process) int {
	t.Helper()
	redelivered := app.Number(`36 tiles in all, (\d+) redelivered`)
	app.Succeeds()
	pictest.Equal(t, filepath.Join(app.Dir(), "tiles.png"), alone(3))
	sum := 0
	for _, match := range regexp.MustCompile(`" drew (\d+) tiles`).FindAllStringSubmatch(app.Text(), -1) {
		n, _ := strconv.Atoi(match[1])
		sum += n
	}
	if sum != 36 {
		t.Errorf("the workers' counts add up to %d, want 36", sum)
	}
	return redelivered
}

func TestWorkersDrawWhatOneProcessDoes(t *testing.T) {
	t.Parallel()
	app := start(t)
	if n := finished(t, app); n != 0 {
		t.Errorf("%d tiles were redelivered, though no worker was lost", n)
	}
	if strings.Contains(app.Text(), "tiles: ") {
		t.Error("a healthy run logged something")
	}
}

func TestKilledWorkerChangesNoPixel(t *testing.T) {
	t.Parallel()
	app := start(t, "-kill")
	app.Expect(`tile \(128,64\)-\(192,128\) of frame 3 was redelivered`)
	if n := finished(t, app); n < 1 {
		t.Errorf("%d tiles were redelivered", n)
	}
}

// The only worker dies, and one that has never seen the scene finishes its frame.
func TestLateWorkerTakesOver(t *testing.T) {
	t.Parallel()
	app := start(t, "-workers", "0", "-kill")
	address := app.Expect(`application at (\S+)\n`)[0]
	if proctest.StartMerged(t, "-worker", "-co-join", address, "-co-name", "early").Wait() == 0 {
		t.Fatal("the first worker was not killed")
	}
	late := proctest.StartMerged(t, "-worker", "-co-join", address, "-co-name", "late")
	app.Expect(`redelivered to "late"(?s:.*)"early" drew 30 tiles\n"late" drew 6 tiles`)
	finished(t, app)
	late.Succeeds()
}

func TestLosingAllWorkersEndsTheRun(t *testing.T) {
	t.Parallel()
	app := start(t, "-workers", "1", "-frames", "1000000")
	worker, err := os.FindProcess(app.Number(`worker-1 is process (\d+)\n`))
	if err != nil {
		t.Fatal(err)
	}
	if err := worker.Kill(); err != nil {
		t.Fatal(err)
	}
	app.Refuses("all workers have ended")
}

// Without this, equal pictures would not show that workers follow the group's members.
func TestAddedAndRemovedMembersShow(t *testing.T) {
	t.Parallel()
	before, now, want := membersAt(2), membersAt(3), alone(3)
	if before["bead-2"] == nil || now["bead-2"] != nil || before["bead-12"] != nil || now["bead-12"] == nil {
		t.Fatal("frame 3 should remove bead-2 and add bead-12")
	}
	for name, stale := range map[string]any{"bead-2": before["bead-2"], "bead-12": nil, "camera": before["camera"]} {
		m := membersAt(3)
		m[name] = stale
		if bytes.Equal(m.scene().Draw(whole.Max, whole, 2).Pix, want.Pix) {
			t.Errorf("a worker with a stale %s would draw the same picture", name)
		}
	}
}

func TestFilmTakesEachTileOnce(t *testing.T) {
	part := image.Rect(0, 0, 1, 1)
	f := newFilm(io.Discard, part.Max, 2)
	f.begin(2, []Tile{{Part: part}})
	if f.add("short", Pixels{2, part, 1, []byte{9}}) == nil {
		t.Error("took a tile with too few bytes")
	}
	if f.end() == nil {
		t.Error("the frame ended without its tile")
	}
	for i, frame := range []int{1, 2, 2} {
		if err := f.add("w", Pixels{frame, part, 1, []byte{byte(i), 0, 0, 255}}); err != nil {
			t.Fatal(err)
		}
	}
	if err := f.end(); err != nil || f.picture.Pix[0] != 1 || f.drawn["w"] != 1 {
		t.Errorf("kept delivery %d and counted %d (%v), want the frame's first, once", f.picture.Pix[0], f.drawn["w"], err)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"-workers -1":                     {"-workers", "-1"},
		"needs a second worker":           {"-workers", "1", "-kill"},
		"-frames 0":                       {"-frames", "0"},
		"-samples 0":                      {"-samples", "0"},
		"as in 3x2":                       {"-size", "800"},
		"-out nowhere/tiles.png":          {"-out", "nowhere/tiles.png"},
		"goes after -out":                 {"picture.png"},
		"inside this process":             {"-co-listen", "pipe://tiles"},
		"needs the application's address": {"-worker"},
		"need -worker":                    {"-co-join", "pipe://tiles"},
		"-kill is the application's flag": {"-worker", "-co-join", "pipe://tiles", "-kill"},
	} {
		proctest.StartMerged(t, args...).Refuses(want)
	}
}
