package main

import (
	"errors"
	"fmt"
	"image"
	"strconv"
	"strings"

	"github.com/collage/collage/examples/internal/raster"
)

// Layout is a grid of equal tiles, numbered from 0 in reading order.
type Layout struct {
	Grid Size // columns and rows
	Tile Size // pixels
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

// Size is a width and a height, written as 3x2.
type Size struct{ X, Y int }

const maxSide = 16384

func (s Size) String() string { return fmt.Sprintf("%dx%d", s.X, s.Y) }

// Set implements flag.Value.
func (s *Size) Set(text string) error {
	left, right, _ := strings.Cut(strings.NewReplacer("X", "x", "×", "x").Replace(text), "x")
	x, errX := strconv.Atoi(strings.TrimSpace(left))
	y, errY := strconv.Atoi(strings.TrimSpace(right))
	if errors.Join(errX, errY) != nil || min(x, y) < 1 || max(x, y) > maxSide {
		return fmt.Errorf("want two numbers from 1 to %d, as in 3x2 or 640x360", maxSide)
	}
	*s = Size{x, y}
	return nil
}
