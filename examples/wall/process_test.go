package main

import (
	"image"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/collage/collage/examples/internal/pictest"
	"github.com/collage/collage/examples/internal/raster"
	"github.com/collage/collage/internal/testutil/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m, main) }

// process is a running wall program.
type process struct {
	*proctest.Process
	t *testing.T
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	return &process{proctest.StartMerged(t, args...), t}
}

// startTile starts a tile, and returns once it is trying to join.
func startTile(t *testing.T, index int, address string) *process {
	t.Helper()
	p := start(t, "-role", "tile", "-tile", strconv.Itoa(index), "-co-join", address)
	p.Expect("joining")
	return p
}

// showed waits for the end, and compares wall.png with this process's own
// picture of the same frame, drawn in one piece. It returns the frame's number.
func (p *process) showed(modelPath string, width, height int) int {
	p.t.Helper()
	frame := p.Number(`wrote frame (\d+) to wall.png`)
	p.Succeeds()
	whole, camera := image.Rect(0, 0, width, height), cameraAt(uint64(frame))
	model, err := loadModel(modelPath)
	if err != nil {
		p.t.Fatal(err)
	}
	want, lit := raster.New(whole.Max, whole).Draw(model, camera), 0
	pictest.Equal(p.t, filepath.Join(p.Dir(), "wall.png"), want)
	for y := range whole.Dy() {
		for x := range whole.Dx() {
			if c := want.RGBAAt(x, y); c.R > c.B { // the model is warm and the backdrop cool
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
