package main

import (
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/coproc"
)

var (
	host *coproc.Host
	run  func(on *co.Peer, version string, devices []coproc.Device)
)
