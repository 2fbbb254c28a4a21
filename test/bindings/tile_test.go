package bindings_test

import (
	"image"
	"image/png"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/collage/collage/internal/testutil/proctest"
)

func TestTheOpenGLTileDrawsWhatTheSoftwareTileDoes(t *testing.T) {
	prefix, build := installed(t), t.TempDir()
	for _, command := range [][]string{
		{"cmake", "-S", root + "/examples/gltile", "-B", build, "-DCMAKE_PREFIX_PATH=" + prefix, "-DCMAKE_CXX_FLAGS=" + warnings},
		{"cmake", "--build", build, "-j2"},
		{"go", "build", "-C", root, "-buildvcs=false", "-o", build, "./examples/wall"},
	} {
		_, err := run(nil, command...)
		check(t, err)
	}
	screen := proctest.StartProgram(t, "Xvfb", nil, "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "800x600x24")
	t.Cleanup(func() { screen.Signal(syscall.SIGTERM); screen.Wait() }) // so that it removes its socket
	display := []string{"DISPLAY=:" + screen.Expect(`^(\d+)\n`)[0], "LIBGL_ALWAYS_SOFTWARE=1", "MESA_SHADER_CACHE_DISABLE=true"}

	// The tiles that are named use OpenGL.
	wall := func(frames string, openGL map[string]bool) image.Image {
		out := filepath.Join(t.TempDir(), "wall.png")
		app := proctest.StartProgram(t, build+"/wall", nil, "-role=app", "-layout=2x2", "-size=320x200", "-fps=0", "-grace=30s", "-start=30s", "-frames="+frames, "-out="+out)
		address, all := app.Expect(`application at (\S+)\n`)[0], []*proctest.Process{app}
		for _, tile := range []string{"0", "1", "2", "3"} {
			if openGL[tile] {
				all = append(all, proctest.StartProgram(t, build+"/gltile", display, tile, "join="+address))
			} else {
				all = append(all, proctest.StartProgram(t, build+"/wall", nil, "-role=tile", "-tile="+tile, "-co-join="+address))
			}
		}
		for _, p := range all {
			p.Succeeds()
		}
		file, err := os.Open(out)
		check(t, err)
		defer file.Close()
		picture, err := png.Decode(file)
		check(t, err)
		if dir := os.Getenv("CO_TEST_SCREENSHOTS"); dir != "" && openGL != nil {
			check(t, os.Rename(out, filepath.Join(dir, "gltile.png")))
		}
		return picture
	}
	mixed := wall("10", map[string]bool{"1": true, "2": true})
	// Rounding moves a few edges. The next frame is turned by 1.2 degrees, and must not pass.
	same, next := differing(mixed, wall("10", nil)), differing(mixed, wall("11", nil))
	t.Logf("%.2f%% of the pixels differ, and %.2f%% from the next frame", 100*same, 100*next)
	if limit := 0.002; same > limit || next <= limit {
		t.Error("the limit is 0.2%")
	}
	proctest.StartProgram(t, build+"/gltile", nil, "left").Refuses("usage")
}

// differing is the share of the pixels of tiles 1 and 2 in which a colour differs by more than an eighth.
func differing(a, b image.Image) float64 {
	far := func(x, y uint32) bool { return max(x, y)-min(x, y) > 0xffff/8 }
	size, count := a.Bounds().Max, 0
	for y := range size.Y {
		for x := range size.X {
			r1, g1, b1, _ := a.At(x, y).RGBA()
			r2, g2, b2, _ := b.At(x, y).RGBA()
			if (x < size.X/2) != (y < size.Y/2) && (far(r1, r2) || far(g1, g2) || far(b1, b2)) {
				count++
			}
		}
	}
	return float64(count) / float64(size.X*size.Y/2)
}
