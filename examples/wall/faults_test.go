//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// startWall starts an application and four tiles of 40×30 pixels, and waits until they are in step.
func startWall(t *testing.T, model string, args ...string) (app *process, tiles []*process, address string) {
	t.Helper()
	app = start(t, append([]string{"-role", "app", "-model", model, "-size", "40x30", "-frames", "0"}, args...)...)
	address = app.Expect(`application at (\S+)\n`)[0]
	for i := range 4 {
		tiles = append(tiles, startTile(t, i, address))
	}
	app.Expect("4 of 4 tiles")
	return app, tiles, address
}

func TestTilesStartFirstAndOutliveALostApplication(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "wall") // t.TempDir can be too long for a socket's path
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	address := "unix://" + filepath.Join(dir, "socket")
	tiles := []*process{startTile(t, 0, address), startTile(t, 1, address)}

	model := tetrahedron(t)
	first := start(t, "-role", "app", "-co-listen", address, "-layout", "2x1", "-size", "40x30", "-model", model, "-frames", "0")
	first.Expect("2 of 2 tiles")
	first.Kill()
	for _, tile := range tiles {
		tile.Expect("waiting for the application")
	}

	// The next one has another model and layout, and its clean end ends the tiles.
	start(t, "-role", "app", "-co-listen", address, "-layout", "1x2", "-size", "80x40", "-frames", "5", "-grace", "30s").showed("", 80, 80)
	for _, tile := range tiles {
		tile.Succeeds()
	}
}

func TestKilledTileComesBack(t *testing.T) {
	t.Parallel()
	model := tetrahedron(t)
	app, tiles, address := startWall(t, model, "-grace", "1h") // a dead tile needs no grace
	tiles[2].Kill()
	app.Expect("tile 2 dropped out")

	wrong := startTile(t, 4, address)
	wrong.Expect("this 2x2 wall has tiles 0 to 3")

	tiles[2] = startTile(t, 2, address)
	app.Expect("tile 2 is in step")
	app.Signal(os.Interrupt)
	app.showed(model, 80, 60)
	for _, tile := range tiles {
		tile.Succeeds()
	}
}

func TestFrozenTileHoldsTheWallOnce(t *testing.T) {
	t.Parallel()
	const grace = time.Second
	model := tetrahedron(t)
	app, tiles, _ := startWall(t, model, "-grace", grace.String())
	tiles[1].Signal(syscall.SIGSTOP)
	held, err := time.ParseDuration(app.Expect(`tile 1 dropped out at frame \d+, which took (\S+)\n`)[0])
	if err != nil || held < grace*9/10 || held > 3*grace { // the peer timeout would be 5 s
		t.Errorf("the wall was held for %v (%v), want about %v", held, err, grace)
	}
	// A wall that waited in every round would show one frame between two of these lines.
	const running = `frame +(\d+) .* 3 of 4 tiles`
	if before, after := app.Number(running), app.Number(running); after-before < 3 {
		t.Errorf("the wall went from frame %d to %d in a second", before, after)
	}

	tiles[1].Signal(syscall.SIGCONT)
	app.Expect("tile 1 is in step")
	app.Signal(os.Interrupt)
	app.showed(model, 80, 60)
	if n := strings.Count(app.Text(), "dropped out"); n != 1 {
		t.Errorf("%d drops, want 1", n)
	}
}

// Tiles that join while a slow application rests find its frame shown.
// It must not then go on without them for good.
func TestWallSurvivesARoundWithoutTheApplication(t *testing.T) {
	t.Parallel()
	model := tetrahedron(t)
	app, tiles, address := startWall(t, model, "-fps", "1", "-grace", "200ms")
	for _, tile := range tiles {
		tile.Kill()
	}
	app.Expect("dropped out")
	for i := range tiles {
		startTile(t, i, address)
	}
	for range tiles {
		app.Expect("is in step")
	}
}

func TestWallStartsWithATileAbsent(t *testing.T) {
	t.Parallel()
	model := tetrahedron(t)
	app := start(t, "-role", "app", "-model", model, "-layout", "2x1", "-size", "40x60", "-frames", "0", "-start", "50ms")
	address := app.Expect(`application at (\S+)\n`)[0]
	startTile(t, 1, address)
	app.Expect("1 of 2 tiles")
	startTile(t, 0, address)
	app.Expect("tile 0 is in step")
	app.Signal(os.Interrupt)
	app.showed(model, 80, 60)
}

func TestMissingTileIsReported(t *testing.T) {
	t.Parallel()
	app, tiles, _ := startWall(t, tetrahedron(t))
	tiles[3].Signal(os.Interrupt)
	tiles[3].Succeeds()
	app.Expect("tile 3 dropped out")
	app.Signal(os.Interrupt)
	app.Expect(`tiles \[3\] did not show that frame`)
	app.Succeeds()
}

func TestFrozenChildEndsWithTheApplication(t *testing.T) {
	t.Parallel()
	app := start(t, "-model", tetrahedron(t), "-size", "40x30", "-frames", "0")
	child := app.Number(`tile 0 is process (\d+)\n`)
	app.Expect("4 of 4 tiles")
	if err := syscall.Kill(child, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	app.Signal(syscall.SIGTERM)
	app.Succeeds() // only once the children have let go of its output
}
