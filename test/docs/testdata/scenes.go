package main

type (
	Vertex struct{ Pos [3]float32 }
	Phong  struct{ Gloss float32 }
	Buffer struct {
		Free   func()
		Resize func(int)
		Write  func(int, []Vertex)
	}
)

var (
	newBuffer func([]Vertex) *Buffer
	draw      func(any)
)
