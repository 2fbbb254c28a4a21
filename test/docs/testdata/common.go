// The names that any fragment may take for granted.
package main

import (
	"context"

	"github.com/collage/collage/co"
)

type (
	Camera struct{ Zoom float64 }
	Size   struct{ Width, Height int }
	Tile   struct{ X, Y int }
)

var (
	ctx    context.Context
	err    error
	node   *co.Node
	peer   *co.Peer
	secret string
	camera Camera
	frame  []Tile
	render func(Tile)
)
