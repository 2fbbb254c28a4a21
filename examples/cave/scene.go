package main

import (
	"math"
	"slices"

	"github.com/collage/collage/examples/internal/vec"
)

// A Scene is in metres. The CAVE is a cube of 3 whose floor has its middle at the origin, and its front wall at -Z.
type Scene struct {
	Frame, Frames int
	Head          Pose
	Root          *Node

	// The application's own.
	ring, sky *Node
	banner    *Mesh
	ball      *Mesh
	paints    []Material
}

// A Node places a mesh, and its children, within its parent.
type Node struct {
	Position    vec.V
	Turn, Scale float32 // Turn is about Y, in radians
	Parent      *Node
	Children    []*Node
	Mesh        *Mesh
	Material    Material
}

// A Mesh may be under any number of nodes.
type Mesh struct {
	Vertices  []Vertex
	Triangles [][3]uint16

	buffer *buffer // a renderer's own
}

// A Vertex is a corner that triangles share.
type Vertex struct{ Position, Normal vec.V }

// A Material gives a surface its colour.
type Material interface {
	Shade(normal, toEye vec.V) vec.V
}

// Matte scatters light evenly.
type Matte struct{ Colour vec.V }

// Glossy adds a highlight.
type Glossy struct {
	Matte
	Gloss float64
}

var toSun = vec.V{X: -0.3, Y: 0.8, Z: 0.5}.Unit()

// Shade implements Material.
func (m *Matte) Shade(normal, _ vec.V) vec.V { return m.Colour.Scale(0.65 + 0.35*normal.Dot(toSun)) }

// Shade implements Material.
func (m *Glossy) Shade(normal, toEye vec.V) vec.V {
	glint := float32(math.Pow(float64(max(normal.Dot(toSun.Add(toEye).Unit()), 0)), m.Gloss))
	return m.Matte.Shade(normal, toEye).Add(vec.V{X: glint, Y: glint, Z: glint}.Scale(0.7))
}

// A Pose is one sample of the tracker.
type Pose struct {
	Sample int
	Eye    vec.V
}

const sampleRate = 120

// poseAt stands in for a tracking system, with a viewer who sways.
func poseAt(sample int) Pose {
	t := float64(sample) / sampleRate
	return Pose{sample, vec.V{X: float32(0.5 * math.Sin(t)), Y: 1.7, Z: float32(0.3 * math.Cos(0.7*t))}}
}

func (n *Node) add(child *Node) *Node {
	child.Parent, n.Children = n, append(n.Children, child)
	return child
}

func (n *Node) detach() {
	n.Parent.Children = slices.DeleteFunc(n.Parent.Children, func(sibling *Node) bool { return sibling == n })
}

func rgb(r, g, b float32) vec.V { return vec.V{X: r, Y: g, Z: b} }

// around is a place on a circle about the viewer, from the front to the right.
func around(angle, radius float64, height float32) vec.V {
	return vec.V{X: float32(radius * math.Sin(angle)), Y: height, Z: float32(-radius * math.Cos(angle))}
}

func newScene(frames int, head Pose) *Scene {
	s := &Scene{Frames: frames, Head: head, Root: &Node{Scale: 1}, ball: ball(0), banner: banner()}
	for _, colour := range []vec.V{rgb(0.9, 0.25, 0.2), rgb(0.95, 0.7, 0.15), rgb(0.2, 0.65, 0.4), rgb(0.25, 0.45, 0.9)} {
		s.paints = append(s.paints, &Glossy{Matte{colour}, 12})
	}
	floor, slab := s.Root.add(&Node{Scale: 1}), slab()
	stones := []Material{&Matte{rgb(0.85, 0.83, 0.78)}, &Matte{rgb(0.35, 0.37, 0.42)}}
	for x := -7; x <= 7; x++ {
		for z := -7; z <= 4; z++ {
			floor.add(&Node{Position: vec.V{X: float32(1.5 * float64(x)), Z: float32(1.5 * float64(z))}, Scale: 1.5, Mesh: slab, Material: stones[(x+z)&1]})
		}
	}
	s.ring = s.Root.add(&Node{Scale: 1})
	column := column()
	for i := range 14 {
		base := s.ring.add(&Node{Position: around(float64(i)*2*math.Pi/14, 6, 0), Scale: 1, Mesh: column, Material: stones[0]})
		base.add(&Node{Position: vec.V{Y: 3.4}, Scale: 0.45, Mesh: s.ball, Material: s.paints[i%len(s.paints)]})
	}
	s.Root.add(&Node{Position: vec.V{Y: 0.6, Z: -4}, Scale: 1, Mesh: s.banner, Material: s.paints[3]})
	s.sky = s.Root.add(&Node{Scale: 1})
	return s
}

// advance makes the next frame: the ring turns, a ripple crosses the banner, and balloons come, rise and go.
func (s *Scene) advance(head Pose) {
	s.Frame, s.Head = s.Frame+1, head
	s.ring.Turn += 0.002
	ripple(s.banner, s.Frame)
	for _, balloon := range slices.Clone(s.sky.Children) {
		if balloon.Position.Y += 0.04; balloon.Position.Y > 4 {
			balloon.detach()
		}
	}
	if n := s.Frame / 6; s.Frame%6 == 0 {
		balloon := &Node{Position: around(math.Mod(float64(n)*1.7, 4.4)-2.2, 3.2, 0.3), Scale: 0.28, Mesh: s.ball, Material: s.paints[n%len(s.paints)]}
		if n%3 == 0 {
			balloon.Mesh = ball(3 + n%4) // its own, which goes with it
		}
		s.sky.add(balloon)
	}
}
