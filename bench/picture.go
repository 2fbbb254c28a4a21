package main

import "math"

type vector struct{ x, y, z float64 }

func (a vector) plus(b vector, k float64) vector {
	return vector{a.x + k*b.x, a.y + k*b.y, a.z + k*b.z}
}
func (a vector) times(k float64) vector { return vector{}.plus(a, k) }
func (a vector) dot(b vector) float64   { return a.x*b.x + a.y*b.y + a.z*b.z }
func (a vector) unit() vector           { return a.times(1 / math.Sqrt(a.dot(a))) }

// A ball has a radius of 1.
type ball struct{ centre, colour vector }

var balls = []ball{
	{vector{-2.4, 1, 5}, vector{0.9, 0.2, 0.2}},
	{vector{0, 1, 4}, vector{0.2, 0.8, 0.3}},
	{vector{2.4, 1, 5.5}, vector{0.2, 0.4, 0.9}},
	{vector{-1.3, 1, 9}, vector{0.9, 0.8, 0.2}},
	{vector{5, 1, 8}, vector{0.8, 0.3, 0.8}},
}

var sun = vector{-0.5, 0.8, -0.4}.unit()

// picture ray-traces shaded balls and their shadows on a chequered floor that fades into the sky,
// as 8-bit RGBA. Each view has another camera position. A textured picture has grain on every surface.
func picture(width, height, view int, textured bool) []byte {
	pixels := make([]byte, 0, 4*width*height)
	eye := vector{0.3 * float64(view), 1.8, 0}
	for y := range height {
		for x := range width {
			ray := vector{float64(x - width/2), float64(height/3 - y), float64(height)}.unit()
			c := shade(eye, ray, textured).times(255)
			pixels = append(pixels, byte(c.x), byte(c.y), byte(c.z), 255)
		}
	}
	return pixels
}

func nearestBall(from, ray vector) (hit *ball, distance float64) {
	distance = math.Inf(1)
	for i := range balls {
		to := balls[i].centre.plus(from, -1)
		along := to.dot(ray)
		if square := along*along - to.dot(to) + 1; square > 0 {
			if d := along - math.Sqrt(square); d > 1e-6 && d < distance {
				hit, distance = &balls[i], d
			}
		}
	}
	return hit, distance
}

// grain is a number from 0 to 1 for each cube of a 64th of a unit.
func grain(at vector) float64 {
	h := uint64(0)
	for _, c := range []float64{at.x, at.y + 0.5/64, at.z} {
		h = (h ^ h>>29 + uint64(int64(math.Floor(64*c)))) * 0x9E3779B97F4A7C15
	}
	return float64(h>>56) / 255
}

func shade(eye, ray vector, textured bool) vector {
	sky := vector{0.8, 0.85, 0.95}.plus(vector{-0.9, -0.6, -0.1}, max(ray.y, 0))
	hit, distance := nearestBall(eye, ray)
	if hit == nil && ray.y >= 0 {
		return sky
	}
	normal, colour := vector{0, 1, 0}, vector{0.85, 0.8, 0.7}
	if hit == nil {
		distance = -eye.y / ray.y
	}
	at := eye.plus(ray, distance)
	if hit != nil {
		normal, colour = at.plus(hit.centre, -1), hit.colour
	} else if int(math.Floor(at.x)+math.Floor(at.z))%2 == 0 {
		colour = colour.times(0.4)
	}
	if textured {
		colour = colour.times(1 - 0.3*grain(at))
	}
	light := 0.25
	if shadow, _ := nearestBall(at, sun); shadow == nil {
		light += 0.75 * max(normal.dot(sun), 0)
	}
	haze := distance / (distance + 40)
	return colour.times(light*(1-haze)).plus(sky, haze)
}
