package main

import (
	"math"

	"github.com/collage/collage/examples/internal/vec"
)

// A surface gives the point for u and v, both from 0 to 1.
type surface func(u, v float64) vec.V

func (f surface) normal(u, v float64) vec.V {
	const step = 1e-3
	v = min(max(v, 2*step), 1-2*step) // a pole has no direction
	along, up := f(u+step, v).Sub(f(u-step, v)), f(u, v+step).Sub(f(u, v-step))
	return along.Unit().Cross(up.Unit()).Unit()
}

// mesh has its vertices column by column.
func (f surface) mesh(columns, rows int) *Mesh {
	m := new(Mesh)
	for x := range columns + 1 {
		m.Vertices = append(m.Vertices, f.column(x, columns, rows)...)
		for y := 0; y < rows && x < columns; y++ {
			a := uint16(x*(rows+1) + y)
			b := a + uint16(rows+1)
			m.Triangles = append(m.Triangles, [3]uint16{a, b, b + 1}, [3]uint16{a, b + 1, a + 1})
		}
	}
	return m
}

func (f surface) column(x, columns, rows int) []Vertex {
	vertices := make([]Vertex, rows+1)
	for y := range vertices {
		u, v := float64(x)/float64(columns), float64(y)/float64(rows)
		vertices[y] = Vertex{f(u, v), f.normal(u, v)}
	}
	return vertices
}

func turned(u, radius, height float64) vec.V { return around(-2*math.Pi*u, radius, float32(height)) }

func slab() *Mesh {
	return surface(func(u, v float64) vec.V { return vec.V{X: float32(u - 0.5), Z: float32(0.5 - v)} }).mesh(1, 1)
}

func column() *Mesh {
	return surface(func(u, v float64) vec.V { return turned(u, 0.22+0.2*math.Pow(2*v-1, 8), 3*v) }).mesh(12, 10)
}

// ball is a sphere with so many ribs.
func ball(ribs int) *Mesh {
	return surface(func(u, v float64) vec.V {
		return turned(u, math.Sin(math.Pi*v)*(1+0.25*math.Sin(2*math.Pi*u*float64(ribs))), -math.Cos(math.Pi*v))
	}).mesh(20, 10)
}

const bannerColumns, bannerRows, rippleWidth = 96, 12, 8

// bannerAt is the banner with a ripple whose middle is at a column.
func bannerAt(middle int) surface {
	return func(u, v float64) vec.V {
		d := min(math.Abs(u*bannerColumns-float64(middle))/rippleWidth, 1)
		return vec.V{X: float32(3*u - 1.5), Y: float32(1.2 * v), Z: float32(0.2 * (1 + math.Cos(math.Pi*d)))}
	}
}

func banner() *Mesh { return bannerAt(-2*rippleWidth).mesh(bannerColumns, bannerRows) }

// ripple changes a few columns of the banner each frame.
func ripple(m *Mesh, frame int) {
	middle := frame%(bannerColumns+4*rippleWidth) - 2*rippleWidth
	for x := max(middle-rippleWidth-2, 0); x <= min(middle+rippleWidth+2, bannerColumns); x++ {
		copy(m.Vertices[x*(bannerRows+1):], bannerAt(middle).column(x, bannerColumns, bannerRows))
	}
}
