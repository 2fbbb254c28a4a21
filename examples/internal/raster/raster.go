// Package raster draws meshes in software.
//
// A pixel's colour depends only on its place in the whole picture, never on the
// part being drawn: positions are snapped to a grid of the whole picture, and
// everything else is derived from exact integers. So parts join without seams.
package raster

import (
	"image"

	"github.com/collage/collage/examples/internal/mesh"
	"github.com/collage/collage/examples/internal/vec"
)

// Camera looks at the unit sphere from outside.
type Camera struct {
	Yaw, Pitch float64 // how far the model is turned, in radians
}

const (
	distance = 4 // from the eye to the model's centre, so nothing needs clipping
	zoom     = 1.84

	gridBits = 4 // positions have this many bits below a sample; a pixel has 2×2 samples
	grid     = 1 << gridBits
)

// Renderer draws one part of a picture, again and again.
type Renderer struct {
	whole    image.Point
	bounds   image.Rectangle // the part, in samples
	samples  []sample
	points   []point
	backdrop *image.RGBA
	out      *image.RGBA
}

type sample struct {
	near  float32 // 1/depth; 0 where nothing is drawn
	shade uint16  // an index into the palette
}

// point is a vertex as the camera sees it.
type point struct {
	x, y         int32 // on the grid
	near, nx, ny float32
}

// New returns a renderer for part of a picture whose size is whole.
func New(whole image.Point, part image.Rectangle) *Renderer {
	return &Renderer{
		whole:    whole,
		bounds:   image.Rectangle{part.Min.Mul(2), part.Max.Mul(2)},
		samples:  make([]sample, 4*part.Dx()*part.Dy()),
		backdrop: backdrop(whole, part),
		out:      image.NewRGBA(part),
	}
}

// Draw returns the part as the camera sees it. The next Draw reuses the image.
func (r *Renderer) Draw(m *mesh.Mesh, c Camera) *image.RGBA {
	r.project(m, c)
	for _, t := range m.Triangles {
		r.fill(&r.points[t[0]], &r.points[t[1]], &r.points[t[2]])
	}
	r.resolve()
	return r.out
}

func (r *Renderer) project(m *mesh.Mesh, c Camera) {
	turn := vec.Turntable(c.Yaw, c.Pitch)
	scale := zoom * 2 * grid * float32(min(r.whole.X, r.whole.Y))
	r.points = r.points[:0]
	for _, v := range m.Vertices {
		p := turn.Apply(v.Position)
		near := 1 / (distance - p.Z)
		r.points = append(r.points, point{
			x:    int32(r.whole.X*grid) + int32(p.X*near*scale),
			y:    int32(r.whole.Y*grid) - int32(p.Y*near*scale),
			near: near,
			nx:   turn[0].Dot(v.Normal),
			ny:   turn[1].Dot(v.Normal),
		})
	}
}

// edge is twice the area between a side of a triangle and a sample, and how
// that changes from one sample to the next. It is negative outside.
type edge struct{ at, dx, dy int64 }

func newEdge(a, b *point, x, y int) edge {
	dx, dy := int64(b.y-a.y), int64(a.x-b.x)
	return edge{dx*int64(x*grid+grid/2-int(a.x)) + dy*int64(y*grid+grid/2-int(a.y)), dx * grid, dy * grid}
}

func (r *Renderer) fill(a, b, c *point) {
	x0 := max(r.bounds.Min.X, int(min(a.x, b.x, c.x)+grid/2-1)>>gridBits)
	x1 := min(r.bounds.Max.X, int(max(a.x, b.x, c.x)+grid/2)>>gridBits)
	y0 := max(r.bounds.Min.Y, int(min(a.y, b.y, c.y)+grid/2-1)>>gridBits)
	y1 := min(r.bounds.Max.Y, int(max(a.y, b.y, c.y)+grid/2)>>gridBits)
	if x0 >= x1 || y0 >= y1 {
		return
	}
	area := int64(b.y-a.y)*int64(c.x-a.x) - int64(b.x-a.x)*int64(c.y-a.y)
	if area == 0 {
		return
	}
	if area < 0 {
		b, c = c, b
	}
	// Scans have holes and files mix their windings, so backs are drawn too:
	// the area's sign turns their normals towards the eye.
	signed := 1 / float32(area)
	unsigned := max(signed, -signed)

	ea, eb, ec := newEdge(b, c, x0, y0), newEdge(c, a, x0, y0), newEdge(a, b, x0, y0)
	for y := y0; y < y1; y++ {
		row := r.samples[(y-r.bounds.Min.Y)*r.bounds.Dx()+x0-r.bounds.Min.X:][:x1-x0]
		wa, wb, wc := ea.at, eb.at, ec.at
		x := 0
		for ; x < len(row) && wa|wb|wc < 0; x++ {
			wa, wb, wc = wa+ea.dx, wb+eb.dx, wc+ec.dx
		}
		for ; x < len(row) && wa|wb|wc >= 0; x++ {
			fa, fb, fc := float32(wa), float32(wb), float32(wc)
			if near := (fa*a.near + fb*b.near + fc*c.near) * unsigned; near > row[x].near {
				row[x] = sample{near, shade((fa*a.nx+fb*b.nx+fc*c.nx)*signed, (fa*a.ny+fb*b.ny+fc*c.ny)*signed)}
			}
			wa, wb, wc = wa+ea.dx, wb+eb.dx, wc+ec.dx
		}
		ea.at, eb.at, ec.at = ea.at+ea.dy, eb.at+eb.dy, ec.at+ec.dy
	}
}

// resolve averages each pixel's samples into the image, and clears them.
func (r *Renderer) resolve() {
	copy(r.out.Pix, r.backdrop.Pix)
	colours, width := palette(), r.bounds.Dx()
	for y := range r.out.Rect.Dy() {
		rows := r.samples[2*y*width:][:2*width]
		upper, lower := rows[:width], rows[width:]
		for x := 0; x+1 < width; x += 2 {
			if upper[x].near+upper[x+1].near+lower[x].near+lower[x+1].near == 0 {
				continue
			}
			pixel := r.out.Pix[y*r.out.Stride+2*x:][:3]
			behind := pack(pixel[0], pixel[1], pixel[2])
			colour := func(s sample) packed {
				if s.near == 0 {
					return behind
				}
				return colours[s.shade]
			}
			sum := colour(upper[x]) + colour(upper[x+1]) + colour(lower[x]) + colour(lower[x+1])
			pixel[0], pixel[1], pixel[2] = sum.quarter()
		}
		clear(rows)
	}
}
