// Package mesh holds triangle meshes that are ready to be drawn.
package mesh

import (
	"errors"
	"math"

	"github.com/collage/collage/examples/internal/vec"
)

// Mesh is a surface that fits the unit sphere. It is a plain value, so it can
// be a distributed object as it is.
type Mesh struct {
	Vertices  []Vertex
	Triangles [][3]uint32 // indices into Vertices, anticlockwise from outside
}

// Vertex is a corner that triangles share.
type Vertex struct{ Position, Normal vec.V }

// crease is the cosine of the angle between a face and the average around its
// corner from which the corner is shaded as sharp.
const crease = 0.75

// New centres and scales a surface into the unit sphere and gives it normals.
// It takes over triangles, whose indices must lie within points.
func New(points [][3]float64, triangles [][3]uint32) (*Mesh, error) {
	m := &Mesh{Vertices: fit(points, triangles), Triangles: triangles}
	visible := false
	for _, t := range m.Triangles {
		n := m.area(t)
		visible = visible || n.Len() > 0
		for _, i := range t {
			m.Vertices[i].Normal = m.Vertices[i].Normal.Add(n)
		}
	}
	if !visible {
		return nil, errors.New("no face has an area, so there is nothing to draw")
	}
	for i := range m.Vertices {
		m.Vertices[i].Normal = m.Vertices[i].Normal.Unit()
	}
	m.sharpen()
	return m, nil
}

// fit works in float64, as a model in map coordinates would lose its detail if
// it were rounded before it is centred. Points that no face uses stay at zero.
func fit(points [][3]float64, triangles [][3]uint32) []Vertex {
	used := make([]bool, len(points))
	inf := math.Inf(1)
	lo, hi := [3]float64{inf, inf, inf}, [3]float64{-inf, -inf, -inf}
	for _, t := range triangles {
		for _, i := range t {
			used[i] = true
			for axis, x := range points[i] {
				lo[axis], hi[axis] = min(lo[axis], x), max(hi[axis], x)
			}
		}
	}
	// Halves keep the largest finite coordinates from overflowing.
	offset := func(i, axis int) float64 { return points[i][axis]/2 - lo[axis]/4 - hi[axis]/4 }
	radius := 0.0
	for i := range points {
		if used[i] {
			radius = max(radius, math.Hypot(math.Hypot(offset(i, 0), offset(i, 1)), offset(i, 2)))
		}
	}
	vertices := make([]Vertex, len(points))
	for i := range points {
		if used[i] && radius > 0 {
			at := func(axis int) float32 { return float32(offset(i, axis) / radius) }
			vertices[i].Position = vec.V{X: at(0), Y: at(1), Z: at(2)}
		}
	}
	return vertices
}

// area returns t's normal, at twice the length of its area.
func (m *Mesh) area(t [3]uint32) vec.V {
	a, b, c := m.Vertices[t[0]].Position, m.Vertices[t[1]].Position, m.Vertices[t[2]].Position
	return b.Sub(a).Cross(c.Sub(a))
}

// sharpen gives corners on a crease their own vertex, so that a cube is not
// shaded like a ball.
func (m *Mesh) sharpen() {
	for ti, t := range m.Triangles {
		n := m.area(t).Unit()
		for corner, i := range t {
			if v := m.Vertices[i]; v.Normal.Dot(n) < crease {
				m.Triangles[ti][corner] = uint32(len(m.Vertices))
				m.Vertices = append(m.Vertices, Vertex{v.Position, n})
			}
		}
	}
}
