// Package release_test runs the working tree against earlier releases, as real processes.
package release_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"image"
	"image/draw"
	"image/png"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/proctest"
)

type release struct{ name, commit string }

// releases only grows.
var releases = []release{
	{"first", "8e9e218121086060d4875b5111b5de6856a229cc"},
}

// A cluster is an application, two tiles and their settings.
type cluster struct {
	app           build
	tiles         [2]build
	secret, group bool
}

func TestReleasesWorkTogether(t *testing.T) {
	if os.Getenv("CO_TEST_RELEASES") == "" {
		t.Skip("builds earlier releases from the git history; set CO_TEST_RELEASES=1")
	}
	now := compile(t, "now", root)
	for _, r := range releases {
		t.Run(r.name, func(t *testing.T) {
			old := compile(t, r.name, checkOut(t, r))
			// The release against itself shows that a failure is not the test's own.
			t.Run("alone", cluster{app: old, tiles: [2]build{old, old}}.runMembers)
			for _, c := range mixtures(old, now) {
				t.Run(c.String(), func(t *testing.T) {
					t.Run("members", c.runMembers)
					t.Run("wall", func(t *testing.T) {
						// Releases may draw differently, so only tiles of one release have a picture to compare with.
						if c.tiles[0] != c.tiles[1] {
							c.wall(t)
						} else if alone := (cluster{app: c.tiles[0], tiles: c.tiles}); !bytes.Equal(c.wall(t), alone.wall(t)) {
							t.Error("the picture differs from the one that these tiles draw for their own application")
						}
					})
				})
			}
		})
	}
}

// mixtures lists each cluster that has both builds. The tiles' order matters, as their parts differ.
func mixtures(old, now build) (all []cluster) {
	builds := [2]build{old, now}
	for roles := 1; roles < 7; roles++ {
		for settings := range 4 {
			all = append(all, cluster{
				app: builds[roles&1], tiles: [2]build{builds[roles>>1&1], builds[roles>>2]},
				secret: settings&1 != 0, group: settings&2 != 0,
			})
		}
	}
	return all
}

func (c cluster) String() string {
	return fmt.Sprintf("app=%s,tiles=%s+%s,secret=%t,group=%t", c.app.name, c.tiles[0].name, c.tiles[1].name, c.secret, c.group)
}

func (c cluster) env(t *testing.T) []string {
	env := []string{"CO_LISTEN=tcp://127.0.0.1:0"}
	if c.group {
		env[0] += "," + conntest.Group(t)
	}
	if c.secret {
		env = append(env, "CO_SECRET="+rand.Text()+rand.Text())
	}
	return env
}

func (c cluster) runMembers(t *testing.T) {
	env := c.env(t)
	app := proctest.StartProgram(t, c.app.program("member"), env)
	address := app.Expect(`listening on (\S+)\n`)[0]
	all := []*proctest.Process{app}
	for i, tile := range c.tiles {
		all = append(all, proctest.StartProgram(t, tile.program("member"), env, "-tile", strconv.Itoa(i), "-co-join", address))
	}
	if carried := app.Number(`the group carried (\d+) `); (carried > 0) != c.group {
		t.Errorf("the group carried %d commits", carried)
	}
	for _, p := range all {
		p.Expect("passed goodbye")
		p.Succeeds()
	}
}

// wall runs the example, and returns the pixels of its last frame.
func (c cluster) wall(t *testing.T) []byte {
	env := c.env(t)
	app := proctest.StartProgram(t, c.app.program("wall"), env,
		"-role", "app", "-layout", "2x1", "-size", "40x30", "-frames", "5", "-fps", "0", "-grace", "30s")
	address := app.Expect(`(tcp://127\.0\.0\.1:\d+)\s`)[0]
	var tiles []*proctest.Process
	for i, tile := range c.tiles {
		tiles = append(tiles, proctest.StartProgram(t, tile.program("wall"), env, "-role", "tile", "-tile", strconv.Itoa(i), "-co-join", address))
	}
	app.Expect("wrote frame 5 to wall.png")
	app.Succeeds()
	for _, tile := range tiles {
		tile.Succeeds()
	}
	file, err := os.ReadFile(filepath.Join(app.Dir(), "wall.png"))
	if err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(bytes.NewReader(file))
	if err != nil || picture.Bounds() != image.Rect(0, 0, 80, 30) {
		t.Fatalf("wall.png is not a picture of 80x30: %v", err)
	}
	pixels := image.NewRGBA(picture.Bounds())
	draw.Draw(pixels, pixels.Rect, picture, image.Point{}, draw.Src)
	return pixels.Pix
}
