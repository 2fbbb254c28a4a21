package main

import (
	"time"

	"github.com/collage/collage/barrier"
)

var (
	swap, master, tile *barrier.Barrier
	draw, present      func()
	drawTime           time.Duration
)
