package main

import "github.com/collage/collage/co"

var (
	app, tile *co.Node
	view      Camera
	floor     []float32
)
