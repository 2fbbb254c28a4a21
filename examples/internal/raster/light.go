package raster

import (
	"image"
	"image/color"
	"math"
	"sync"

	"github.com/collage/collage/examples/internal/vec"
)

// packed is a colour with ten bits a channel, so that four add up in one word.
type packed uint32

func pack(r, g, b uint8) packed { return packed(r)<<20 | packed(g)<<10 | packed(b) }

func (p packed) quarter() (r, g, b uint8) { return uint8(p >> 22), uint8(p >> 12), uint8(p >> 2) }

// shade returns the palette index for a normal's x and y.
func shade(nx, ny float32) uint16 {
	return uint16(uint8(int32(ny*127+128)))<<8 | uint16(uint8(int32(nx*127+128)))
}

// palette holds the lit colour for each normal. The lights move with the
// camera, so lighting a sample is one look-up.
var palette = sync.OnceValue(func() *[1 << 16]packed {
	var p [1 << 16]packed
	for i := range p {
		x, y := (float32(i&255)-127.5)/127, (float32(i>>8)-127.5)/127
		z := float32(math.Sqrt(float64(max(0, 1-x*x-y*y))))
		c := light(vec.V{X: x, Y: y, Z: z}.Unit())
		p[i] = pack(encode(c.X), encode(c.Y), encode(c.Z))
	}
	return &p
})

// light returns the linear colour of glazed clay under a warm key light and a cool rim light.
func light(normal vec.V) vec.V {
	var (
		clay = vec.V{X: 0.92, Y: 0.36, Z: 0.11}
		warm = vec.V{X: 1, Y: 0.92, Z: 0.8}
		cool = vec.V{X: 0.12, Y: 0.42, Z: 0.85}
		key  = vec.V{X: -0.5, Y: 0.65, Z: 0.6}.Unit()
		rim  = vec.V{X: 0.85, Y: -0.35, Z: -0.1}.Unit()
	)
	facing := func(to vec.V, power float64) float32 {
		return float32(math.Pow(float64(max(0, normal.Dot(to))), power))
	}
	halfway := key.Add(vec.V{Z: 1}).Unit()
	return clay.Scale(0.02 + 0.09*normal.Z + 0.8*facing(key, 1.5)).
		Add(warm.Scale(0.5*facing(halfway, 70) + 0.06*facing(halfway, 10))).
		Add(cool.Scale(0.55 * facing(rim, 4)))
}

func encode(linear float32) uint8 {
	return uint8(255*math.Pow(float64(min(linear, 1)), 1/2.2) + 0.5)
}

// backdrop paints part of a glow that spans the whole picture.
func backdrop(whole image.Point, part image.Rectangle) *image.RGBA {
	img := image.NewRGBA(part)
	for y := part.Min.Y; y < part.Max.Y; y++ {
		for x := part.Min.X; x < part.Max.X; x++ {
			dx, dy := float64(x)/float64(whole.X)-0.5, float64(y)/float64(whole.Y)-0.45
			glow := 1 / (1 + 7*dx*dx + 4*dy*dy)
			img.SetRGBA(x, y, color.RGBA{uint8(6 + 34*glow), uint8(9 + 46*glow), uint8(16 + 66*glow), 255})
		}
	}
	return img
}
