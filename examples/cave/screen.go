package main

import (
	"image"
	"image/color"

	"github.com/collage/collage/examples/internal/vec"
)

// A wall is a square of wallSize, seen from inside the CAVE.
type wall struct {
	name          string
	corner, right vec.V // its lower left corner, and the direction of its lower edge
}

const (
	wallSize = 3
	nearest  = 0.1 // that is drawn, in front of the eye
)

var (
	up    = vec.V{Y: 1}
	walls = [...]wall{
		{"left", vec.V{X: -1.5, Z: 1.5}, vec.V{Z: -1}},
		{"front", vec.V{X: -1.5, Z: -1.5}, vec.V{X: 1}},
		{"right", vec.V{X: 1.5, Z: -1.5}, vec.V{Z: 1}},
	}
)

// A screen draws one wall's view. That is off-axis: it goes from the eye through the wall, wherever the eye is.
type screen struct {
	wall
	picture *image.RGBA
	nearest []float32 // 1/depth of each pixel
	points  []point

	eye    vec.V
	centre vec.V // the eye along the wall, up it, and in front of it
}

// A point is a vertex as the eye sees it: along the wall, up it, and towards it.
type point struct{ at, colour vec.V }

func newScreen(w wall, size int) *screen {
	return &screen{wall: w, picture: image.NewRGBA(image.Rect(0, 0, size, size)), nearest: make([]float32, size*size)}
}

func (s *screen) turn(v vec.V) vec.V {
	return vec.V{X: v.Dot(s.right), Y: v.Y, Z: v.Dot(up.Cross(s.right))}
}

// draw reuses the picture.
func (s *screen) draw(scene *Scene) *image.RGBA {
	s.eye = scene.Head.Eye
	s.centre = s.turn(s.eye.Sub(s.corner))
	s.centre.Z = -s.centre.Z
	clear(s.nearest)
	size := s.picture.Rect.Dx()
	for y := range size {
		height := float32(y) / float32(size)
		sky := toRGBA(rgb(0.35+0.9*height, 0.55+0.7*height, 0.9+0.2*height))
		for x := range size {
			s.picture.SetRGBA(x, y, sky)
		}
	}
	s.drawNode(scene.Root)
	return s.picture
}

// placement follows a node's parents to the root.
func placement(n *Node) (origin vec.V, turn, scale float32) {
	for scale = 1; n != nil; n = n.Parent {
		m := vec.Turntable(float64(n.Turn), 0)
		origin, turn, scale = m.Apply(origin).Scale(n.Scale).Add(n.Position), turn+n.Turn, scale*n.Scale
	}
	return origin, turn, scale
}

func (s *screen) drawNode(n *Node) {
	for _, child := range n.Children {
		s.drawNode(child)
	}
	if n.Mesh == nil {
		return
	}
	origin, turn, scale := placement(n)
	m := vec.Turntable(float64(turn), 0)
	s.points = s.points[:0]
	for _, v := range n.Mesh.buffer.vertices {
		fromEye := m.Apply(v.Position).Scale(scale).Add(origin).Sub(s.eye)
		s.points = append(s.points, point{s.turn(fromEye), n.Material.Shade(m.Apply(v.Normal), fromEye.Scale(-1).Unit())})
	}
	for _, t := range n.Mesh.buffer.triangles {
		s.clip([3]point{s.points[t[0]], s.points[t[1]], s.points[t[2]]})
	}
}

func mix(a, b vec.V, t float32) vec.V { return a.Add(b.Sub(a).Scale(t)) }

// clip draws what of a triangle is in front of the eye.
func (s *screen) clip(corners [3]point) {
	kept := make([]point, 0, 4)
	for i, a := range corners {
		b := corners[(i+1)%3]
		if a.at.Z >= nearest {
			kept = append(kept, s.project(a))
		}
		if (a.at.Z >= nearest) != (b.at.Z >= nearest) {
			t := (nearest - a.at.Z) / (b.at.Z - a.at.Z)
			kept = append(kept, s.project(point{mix(a.at, b.at, t), mix(a.colour, b.colour, t)}))
		}
	}
	for i := 2; i < len(kept); i++ {
		s.fill(kept[0], kept[i-1], kept[i])
	}
}

// project gives the pixel where the ray to a point crosses the wall, and 1/depth.
func (s *screen) project(p point) point {
	perMetre, shrink := float32(s.picture.Rect.Dx())/wallSize, s.centre.Z/p.at.Z
	p.at = vec.V{X: (s.centre.X + p.at.X*shrink) * perMetre, Y: (wallSize - s.centre.Y - p.at.Y*shrink) * perMetre, Z: 1 / p.at.Z}
	return p
}

func area(a, b vec.V, x, y float32) float32 { return (b.X-a.X)*(y-a.Y) - (b.Y-a.Y)*(x-a.X) }

func (s *screen) fill(a, b, c point) {
	whole, size := area(a.at, b.at, c.at.X, c.at.Y), s.picture.Rect.Dx()
	if whole >= 0 { // its back
		return
	}
	const slack = -1e-4 // closes the cracks that rounding leaves between triangles
	for y := max(int(min(a.at.Y, b.at.Y, c.at.Y)), 0); y <= min(int(max(a.at.Y, b.at.Y, c.at.Y)), size-1); y++ {
		for x := max(int(min(a.at.X, b.at.X, c.at.X)), 0); x <= min(int(max(a.at.X, b.at.X, c.at.X)), size-1); x++ {
			wa := area(b.at, c.at, float32(x)+0.5, float32(y)+0.5) / whole
			wb := area(c.at, a.at, float32(x)+0.5, float32(y)+0.5) / whole
			wc := 1 - wa - wb
			if near := wa*a.at.Z + wb*b.at.Z + wc*c.at.Z; wa >= slack && wb >= slack && wc >= slack && near > s.nearest[y*size+x] {
				s.nearest[y*size+x] = near
				s.picture.SetRGBA(x, y, toRGBA(a.colour.Scale(wa).Add(b.colour.Scale(wb)).Add(c.colour.Scale(wc))))
			}
		}
	}
}

func toRGBA(c vec.V) color.RGBA {
	level := func(x float32) uint8 { return uint8(255 * min(max(x, 0), 1)) }
	return color.RGBA{R: level(c.X), G: level(c.Y), B: level(c.Z), A: 255}
}
