package main

import "github.com/collage/collage/co/coproc"

var (
	lease  *coproc.Lease
	pixels []float32
)
