package trace

import (
	"math"

	"github.com/collage/collage/examples/internal/vec"
)

var (
	white     = vec.V{X: 1, Y: 1, Z: 1}
	horizon   = vec.V{X: 0.95, Y: 0.72, Z: 0.55}
	zenith    = vec.V{X: 0.05, Y: 0.16, Z: 0.48}
	skylight  = vec.V{X: 0.2, Y: 0.25, Z: 0.38}
	paleSlab  = vec.V{X: 0.52, Y: 0.49, Z: 0.45}
	darkSlab  = vec.V{X: 0.13, Y: 0.13, Z: 0.15}
	hazeStart = float32(22)
)

// follow returns the light that arrives against a ray. u and v choose the place on the lamp.
func (s *Scene) follow(from, dir vec.V, u, v float32) (sum vec.V) {
	lamp, weight := s.Light.at(u, v), white
	highlights := true // not in the floor, where they would look like specks
	for range bounces {
		floor := float32(math.MaxFloat32)
		if dir.Y < -1e-4 {
			floor = -from.Y / dir.Y
		}
		ball, distance := s.nearest(from, dir, floor)
		if distance == math.MaxFloat32 {
			return sum.Add(weight.Mul(s.sky(from, dir, highlights)))
		}
		point, normal := from.Add(dir.Scale(distance)), vec.V{Y: 1}
		paint := paleSlab
		if ball != nil {
			normal, paint = point.Sub(ball.Center).Unit(), ball.Color
		} else {
			highlights = false
			if int(math.Floor(float64(point.X))+math.Floor(float64(point.Z)))&1 == 0 {
				paint = darkSlab
			}
			far := point.Dot(point) / (hazeStart * hazeStart)
			visible := 1 / (1 + far*far)
			sum = sum.Add(weight.Mul(horizon).Scale(1 - visible))
			weight = weight.Scale(visible)
		}
		from = point.Add(normal.Scale(gap))

		// Everything mirrors more at a shallow angle.
		facing := -dir.Dot(normal)
		edge := 1 - facing
		edge *= edge * edge * edge * edge
		if ball != nil && ball.Metal {
			weight = weight.Mul(mix(paint, white, edge))
		} else {
			gloss := 0.06 + 0.7*edge
			sum = sum.Add(weight.Mul(paint).Mul(s.falling(from, normal, lamp)).Scale(1 - gloss))
			weight = weight.Scale(gloss)
		}
		if max(weight.X, weight.Y, weight.Z) < 0.02 {
			break
		}
		dir = dir.Add(normal.Scale(2 * facing)).Unit()
	}
	return sum
}

// falling returns the light that falls on a point, from the lamp and from the sky.
func (s *Scene) falling(point, normal, lamp vec.V) vec.V {
	open := 0.75 + 0.25*normal.Y
	for i := range s.Spheres { // each hides a part of the sky
		to, radius := s.Spheres[i].Center.Sub(point), s.Spheres[i].Radius
		if above := to.Dot(normal); above > 0 {
			squared := to.Dot(to)
			open *= max(1-above*radius*radius/(squared*sqrt(squared)), 0)
		}
	}
	light := skylight.Scale(open)
	dir := lamp.Sub(point).Unit()
	if facing := dir.Dot(normal); facing > 0 {
		if shade, _ := s.nearest(point, dir, lamp.Sub(point).Len()); shade == nil {
			light = light.Add(s.Light.Color.Scale(facing))
		}
	}
	return light
}

// sky returns what a ray sees that meets nothing. The lamp in it makes the highlights.
func (s *Scene) sky(from, dir vec.V, lamp bool) vec.V {
	to := s.Light.Center.Sub(from)
	if along := to.Dot(dir); lamp && along > 0 && to.Dot(to)-along*along < s.Light.Radius*s.Light.Radius {
		return s.Light.Color.Scale(20)
	}
	return mix(zenith, horizon, 1/(1+9*max(dir.Y, 0)))
}

// at maps the unit square evenly onto the light's surface.
func (l *Light) at(u, v float32) vec.V {
	sin, cos := math.Sincos(2 * math.Pi * float64(u))
	y := 2*v - 1
	ring := sqrt(max(1-y*y, 0))
	return l.Center.Add(vec.V{X: ring * float32(cos), Y: y, Z: ring * float32(sin)}.Scale(l.Radius))
}

func mix(a, b vec.V, t float32) vec.V { return a.Add(b.Sub(a).Scale(t)) }
