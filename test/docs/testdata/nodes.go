package main

import (
	"context"
	"time"

	"github.com/collage/collage/co"
)

var (
	app         *co.Peer
	animate     func(time.Time)
	area        co.Command[Size, int]
	computeArea func(context.Context, *co.Peer, Size) (int, error)
)
