package main

import "github.com/collage/collage/object"

type node3D struct {
	Parent   *node3D
	Children []*node3D
}

var (
	master   *object.Master
	from, to *node3D
)
