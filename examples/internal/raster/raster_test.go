package raster

import (
	"bytes"
	"image"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/collage/collage/examples/internal/mesh"
	"github.com/collage/collage/examples/internal/vec"
)

var whole = image.Rect(0, 0, 161, 97)

func TestAnyPartEqualsTheWhole(t *testing.T) {
	knot, rng := mesh.Knot(), rand.New(rand.NewPCG(1, 2))
	all := New(whole.Max, whole) // reused, so a frame that leaks into the next shows too
	for range 20 {
		camera := Camera{Yaw: rng.Float64() * 7, Pitch: rng.Float64()*3 - 1.5}
		part := image.Rect(rng.IntN(80), rng.IntN(48), 81+rng.IntN(81), 49+rng.IntN(49))
		want, got := all.Draw(knot, camera), New(whole.Max, part).Draw(knot, camera)
		if bytes.Equal(want.Pix, all.backdrop.Pix) {
			t.Fatalf("%+v: nothing was drawn", camera)
		}
		for y := part.Min.Y; y < part.Max.Y; y++ {
			for x := part.Min.X; x < part.Max.X; x++ {
				if got.RGBAAt(x, y) != want.RGBAAt(x, y) {
					t.Fatalf("%+v, part %v: pixel %d,%d is %v, want %v", camera, part, x, y, got.At(x, y), want.At(x, y))
				}
			}
		}
	}
}

// square adds a square that faces the eye at depth z, shaded by normal.
func square(m *mesh.Mesh, z float32, normal vec.V) *mesh.Mesh {
	n := uint32(len(m.Vertices))
	for _, p := range [][2]float32{{-0.5, -0.5}, {0.5, -0.5}, {0.5, 0.5}, {-0.5, 0.5}} {
		m.Vertices = append(m.Vertices, mesh.Vertex{Position: vec.V{X: p[0], Y: p[1], Z: z}, Normal: normal})
	}
	m.Triangles = append(m.Triangles, [3]uint32{n, n + 1, n + 2}, [3]uint32{n, n + 2, n + 3})
	return m
}

func TestNearestFaceWinsInAnyOrderAndWinding(t *testing.T) {
	lit, dark := vec.V{X: -0.6, Y: 0.6, Z: 0.53}, vec.V{Y: -1}
	r, g, b := (4 * palette()[shade(lit.X, lit.Y)]).quarter()
	inverted := square(new(mesh.Mesh), 0.3, lit.Scale(-1))
	for i := range inverted.Triangles {
		slices.Reverse(inverted.Triangles[i][:])
	}
	for name, m := range map[string]*mesh.Mesh{
		"near first": square(square(new(mesh.Mesh), 0.3, lit), -0.3, dark),
		"near last":  square(square(new(mesh.Mesh), -0.3, dark), 0.3, lit),
		"inside out": inverted,
	} {
		img := New(whole.Max, whole).Draw(m, Camera{})
		for y := 30; y < 66; y++ {
			for x := 62; x < 98; x++ { // across the diagonal, where a crack would be
				if got := img.RGBAAt(x, y); got.R != r || got.G != g || got.B != b {
					t.Fatalf("%s: pixel %d,%d is %v, want %d %d %d", name, x, y, got, r, g, b)
				}
			}
		}
	}
}
