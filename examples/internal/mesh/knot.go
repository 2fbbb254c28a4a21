package mesh

import (
	"math"

	"github.com/collage/collage/examples/internal/vec"
)

// Knot generates a tube along a (2,5) torus knot.
func Knot() *Mesh {
	const (
		rings, sides = 400, 24
		major, minor = 0.62, 0.25 // of the torus that the knot winds around
		tube         = 1 - major - minor
	)
	// path returns a point of the knot, and the torus's normal there.
	path := func(ring float64) (at, out vec.V) {
		s, c := math.Sincos(2 * 2 * math.Pi * ring / rings)
		up, side := math.Sincos(5 * 2 * math.Pi * ring / rings)
		out = vec.V{X: float32(-s * side), Y: float32(c * side), Z: float32(up)}
		return vec.V{X: float32(-s), Y: float32(c)}.Scale(major).Add(out.Scale(minor)), out
	}
	index := func(ring, side int) uint32 { return uint32(ring%rings*sides + side%sides) }

	m := new(Mesh)
	for ring := range rings {
		at, out := path(float64(ring))
		ahead, _ := path(float64(ring) + 0.1)
		across := ahead.Sub(at).Cross(out).Unit()
		for side := range sides {
			s, c := math.Sincos(2 * math.Pi * float64(side) / sides)
			normal := out.Scale(float32(c)).Add(across.Scale(float32(s)))
			m.Vertices = append(m.Vertices, Vertex{at.Add(normal.Scale(tube)), normal})
			m.Triangles = append(m.Triangles,
				[3]uint32{index(ring, side), index(ring, side+1), index(ring+1, side+1)},
				[3]uint32{index(ring, side), index(ring+1, side+1), index(ring+1, side)})
		}
	}
	return m
}
