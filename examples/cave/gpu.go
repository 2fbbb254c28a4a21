package main

import (
	"slices"
	"unsafe"

	"github.com/collage/collage/object"
)

// A buffer stands for a mesh in a GPU's memory. Drawing reads nothing else of a mesh.
type buffer struct {
	vertices  []Vertex
	triangles [][3]uint16
}

// Usage is what a renderer has done with its GPU.
type Usage struct {
	Made, Freed int   // buffers
	New, Edited int64 // bytes that were uploaded for new meshes, and for changes
	Whole       int64 // bytes, had each changed mesh been uploaded again
}

type gpu struct{ usage Usage }

func bytesOf[T any](s []T) int64 { return int64(len(s)) * int64(unsafe.Sizeof(s[0])) }

func (g *gpu) upload(m *Mesh) {
	m.buffer = &buffer{slices.Clone(m.Vertices), slices.Clone(m.Triangles)}
	g.usage.Made++
	g.usage.New += bytesOf(m.Vertices) + bytesOf(m.Triangles)
}

func (g *gpu) update(m *Mesh, change object.Change) {
	switch {
	case change.Kind == object.Added:
		g.upload(m)
	case change.Kind == object.Removed:
		m.buffer = nil
		g.usage.Freed++
	case change.Path == "Vertices":
		g.usage.Edited += write(&m.buffer.vertices, m.Vertices, change.Ranges)
		g.usage.Whole += bytesOf(m.Vertices)
	case change.Path == "Triangles":
		g.usage.Edited += write(&m.buffer.triangles, m.Triangles, change.Ranges)
		g.usage.Whole += bytesOf(m.Triangles)
	}
}

// write gives dst the length of src, and copies the ranges.
func write[T any](dst *[]T, src []T, ranges []object.Range) (bytes int64) {
	*dst = slices.Grow(*dst, max(len(src)-len(*dst), 0))[:len(src)]
	for _, r := range ranges {
		copy((*dst)[r.From:], src[r.From:r.To])
		bytes += bytesOf(src[r.From:r.To])
	}
	return bytes
}
