// Package trace is a ray tracer for spheres on a chequered floor. A pixel depends only on the
// scene and its own position, so parts of a picture can be drawn anywhere and in any order.
package trace

import (
	"image"
	"image/color"
	"math"
	"math/rand/v2"

	"github.com/collage/collage/examples/internal/vec"
)

// A Camera is upright, and must not look straight up or down.
type Camera struct{ Eye, Target vec.V }

// A Light is a glowing ball. The larger it is, the softer the shadows.
type Light struct {
	Center vec.V
	Radius float32
	Color  vec.V
}

// A Sphere is lacquered, or made of metal.
type Sphere struct {
	Center vec.V
	Radius float32
	Color  vec.V
	Metal  bool
}

// A Scene stands on the plane y = 0.
type Scene struct {
	Camera  Camera
	Light   Light
	Spheres []Sphere
}

const (
	focalLength = 1.9 // in picture heights
	bounces     = 5
	// gap keeps a ray from meeting the surface that it starts on.
	gap = 1e-3
)

// Draw returns one part of a picture of the given size, with so many rays for each pixel.
func (s *Scene) Draw(size image.Point, part image.Rectangle, samples int) *image.RGBA {
	forward := s.Camera.Target.Sub(s.Camera.Eye).Unit()
	right := forward.Cross(vec.V{Y: 1}).Unit()
	up := right.Cross(forward)
	ahead := forward.Scale(focalLength * float32(size.Y))

	img := image.NewRGBA(part)
	for y := part.Min.Y; y < part.Max.Y; y++ {
		for x := part.Min.X; x < part.Max.X; x++ {
			var sum vec.V
			at := newSampler(x, y)
			for range samples {
				at.next()
				dx, dy := float32(x)+at[0]-float32(size.X)/2, float32(size.Y)/2-float32(y)-at[1]
				dir := ahead.Add(right.Scale(dx)).Add(up.Scale(dy)).Unit()
				sum = sum.Add(expose(s.follow(s.Camera.Eye, dir, at[2], at[3])))
			}
			sum = sum.Scale(1 / float32(samples))
			img.SetRGBA(x, y, color.RGBA{encode(sum.X), encode(sum.Y), encode(sum.Z), 255})
		}
	}
	return img
}

// A sampler is a place in the pixel and a place on the light, each number from 0 to 1.
type sampler [4]float32

func newSampler(x, y int) (s sampler) {
	var random rand.PCG
	random.Seed(uint64(x)*0x9e3779b97f4a7c15, uint64(y)*0xc2b2ae3d27d4eb4f)
	for i := range s {
		s[i] = float32(random.Uint64()>>40) / (1 << 24)
	}
	return s
}

// next takes irrational steps, which spread a few samples more evenly than chance does.
func (s *sampler) next() {
	for i, step := range [...]float32{0.7548777, 0.5698403, 0.618034, 0.4142136} {
		if s[i] += step; s[i] >= 1 {
			s[i]--
		}
	}
}

// nearest returns the first sphere that a ray meets within limit, if any, and the distance.
func (s *Scene) nearest(from, dir vec.V, limit float32) (hit *Sphere, distance float32) {
	for i := range s.Spheres {
		ball := &s.Spheres[i]
		to := ball.Center.Sub(from)
		along := to.Dot(dir)
		if inside := ball.Radius*ball.Radius - to.Dot(to) + along*along; inside > 0 {
			if t := along - sqrt(inside); t > 0 && t < limit {
				hit, limit = ball, t
			}
		}
	}
	return hit, limit
}

// expose fits any brightness into 0 to 1. It comes before the average, so that bright edges are smooth too.
func expose(c vec.V) vec.V {
	curve := func(v float32) float32 { return v / sqrt(0.6+v*v) }
	return vec.V{X: curve(c.X), Y: curve(c.Y), Z: curve(c.Z)}
}

func encode(v float32) uint8 { return uint8(255*sqrt(min(max(v, 0), 1)) + 0.5) }

func sqrt(v float32) float32 { return float32(math.Sqrt(float64(v))) }
