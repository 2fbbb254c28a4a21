// Video cuts each frame of a video for four tiles, which show their parts at the same moment.
//
// video.go has the player and the tile. This file runs them in one process, and compares the last frame with the tiles' parts.
package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/draw"

	"github.com/collage/collage/examples/internal/demo"
)

const width, height, length = 320, 180, 30

func frame(number int) *image.RGBA {
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			picture.SetRGBA(x, y, color.RGBA{uint8(x + number), uint8(y), uint8(x * y >> 8), 255})
		}
	}
	return picture
}

func main() {
	cluster := demo.New()
	defer cluster.Close()
	player := cluster.Node("player")

	var areas []image.Rectangle
	last := make(chan *image.RGBA, 4)
	for i := range cap(last) {
		areas = append(areas, image.Rect(0, 0, width/2, height/2).Add(image.Pt(i%2*width/2, i/2*height/2)))
		node, texture, uploaded := cluster.Node(fmt.Sprint("tile-", i)), image.NewRGBA(areas[i]), 0
		upload := func(p *Part) {
			copy(texture.Pix, p.Picture.Pix)
			uploaded = p.Frame
		}
		cluster.Go(func(ctx context.Context) error {
			return tile(ctx, node, i, upload, func() {
				if uploaded == length {
					last <- texture
				}
			})
		})
	}
	demo.Check(play(cluster.Context, player, areas, func(yield func(image.Image) bool) {
		for number := 1; number <= length && yield(frame(number)); number++ {
		}
	}))

	wall := image.NewRGBA(image.Rect(0, 0, width, height))
	for range areas {
		part := <-last
		draw.Draw(wall, part.Rect, part, part.Rect.Min, draw.Src)
	}
	fmt.Printf("%d tiles together show frame %d: %v\n", len(areas), length, bytes.Equal(wall.Pix, frame(length).Pix))
}
