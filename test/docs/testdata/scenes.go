package main

import "github.com/collage/collage/object"

type (
	Vertex struct{ Pos [3]float32 }
	Phong  struct{ Gloss float32 }
)

var (
	upload func(*uint32, []Vertex, object.ChangeKind, []object.Range)
	draw   func(any)
)
