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
	scene              *object.Master
	replica            *object.Replica
)
