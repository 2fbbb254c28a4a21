package main

import (
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/object"
)

var (
	swap, master, tile *barrier.Barrier
	draw, present      func()
	drawTime           time.Duration
	sceneMaster        *object.Master
	replica            *object.Replica
)
