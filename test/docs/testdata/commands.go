package main

import (
	"context"

	"github.com/collage/collage/co"
)

type Texture []byte

var (
	upload        co.Command[Texture, struct{}]
	uploadTexture func(context.Context, *co.Peer, Texture) (struct{}, error)
	draw          func()
	compositor    *co.Peer
	pixels        co.Command[Tile, struct{}]
	tile          Tile
)
