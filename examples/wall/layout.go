package main

import (
	"fmt"
	"image"

	"github.com/collage/collage/examples/internal/cli"
	"github.com/collage/collage/examples/internal/raster"
)

// Layout is a grid of equal tiles, numbered from 0 in reading order.
type Layout struct {
	Grid cli.Size // columns and rows
	Tile cli.Size // pixels
}

func (l Layout) tiles() int { return l.Grid.X * l.Grid.Y }

func (l Layout) whole() image.Rectangle {
	return image.Rect(0, 0, l.Grid.X*l.Tile.X, l.Grid.Y*l.Tile.Y)
}

func (l Layout) part(index int) image.Rectangle {
	x, y := index%l.Grid.X*l.Tile.X, index/l.Grid.X*l.Tile.Y
	return image.Rect(x, y, x+l.Tile.X, y+l.Tile.Y)
}

func (l Layout) renderer(index int) (*raster.Renderer, error) {
	if index >= l.tiles() {
		return nil, fmt.Errorf("-tile %d: this %v wall has tiles 0 to %d", index, l.Grid, l.tiles()-1)
	}
	return raster.New(l.whole().Max, l.part(index)), nil
}
