package main

import "github.com/collage/collage/object"

type (
	Vertex struct{ Pos [3]float32 }
	node3D struct {
		Parent   *node3D
		Children []*node3D
	}
	Phong struct{ Gloss float32 }
)

var (
	master   *object.Master
	from, to *node3D
	upload   func(*uint32, []Vertex, object.ChangeKind, []object.Range)
	draw     func(any)
)
