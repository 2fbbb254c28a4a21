// Composite has three renderers each draw a share of a model, and merges their pictures by depth.
//
// composite.go has the compositor and the renderer. This file runs them in one process, and compares each
// frame with one renderer's picture of the whole model.
package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/examples/internal/demo"
	"github.com/collage/collage/object"
)

const size, renderers, length = 128, 3, 20

// drawBalls draws balls that circle through each other. Each has its number as its colour.
func drawBalls(view View, balls ...int) Layer {
	l := Layer{view.Frame, make([]uint32, size*size), slices.Repeat([]float32{math.MaxFloat32}, size*size)}
	for _, ball := range balls {
		sin, cos := math.Sincos(0.1*float64(view.Frame) + 2*float64(ball))
		for i := range l.Depth {
			x, y := float64(i%size)/size-0.5-0.2*cos, float64(i/size)/size-0.5
			if inside := 0.09 - x*x - y*y; inside > 0 {
				if depth := float32(1 + 0.2*sin - math.Sqrt(inside)); depth < l.Depth[i] {
					l.Colour[i], l.Depth[i] = uint32(ball), depth
				}
			}
		}
	}
	return l
}

func main() {
	cluster := demo.New()
	defer cluster.Close()
	head := cluster.Node("compositor")
	swap := demo.Must(barrier.New(head, renderers+1, barrier.Name("swap")))

	var balls []int
	for ball := 1; ball <= renderers; ball++ {
		balls = append(balls, ball)
		node := cluster.Node(fmt.Sprint("renderer-", ball))
		cluster.Go(func(ctx context.Context) error {
			var view View
			replica := demo.Must(object.Map(ctx, node, object.Named("view"), &view))
			frames := barrier.NewFrameLock(demo.Must(barrier.Map(ctx, node, object.Named("swap"))), replica)
			return renderer(ctx, frames, &view, node.Peers()[0], func(v View) Layer { return drawBalls(v, ball) })
		})
	}

	equal := 0
	demo.Check(compositor(cluster.Context, head, swap, &canvas{Layer: drawBalls(View{})}, length, func(l *Layer) {
		if slices.Equal(l.Colour, drawBalls(View{l.Frame}, balls...).Colour) {
			equal++
		}
	}))
	fmt.Printf("%d of %d frames equal the picture of the whole model\n", equal, length)
}
