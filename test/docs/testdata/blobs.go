package main

import (
	"github.com/collage/collage/co/coproc"
	"github.com/collage/collage/object/blob"
)

var (
	lease  *coproc.Lease
	c      *blob.Context
	b      *blob.Blob[float32]
	kernel blob.Kernel
	datum  blob.Datum
)
