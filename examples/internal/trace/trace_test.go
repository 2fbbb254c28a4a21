package trace

import (
	"bytes"
	"image"
	"image/draw"
	"testing"

	"github.com/collage/collage/examples/internal/vec"
)

func oneBall() *Scene {
	return &Scene{
		Camera:  Camera{Eye: vec.V{Y: 2, Z: 6}, Target: vec.V{Y: 1}},
		Light:   Light{Center: vec.V{Y: 10}, Radius: 2, Color: white},
		Spheres: []Sphere{{Center: vec.V{Y: 2}, Radius: 1, Color: vec.V{X: 1}}},
	}
}

func TestPartsEqualTheWhole(t *testing.T) {
	s, all := oneBall(), image.Rect(0, 0, 41, 29)
	joined := image.NewRGBA(all)
	for _, part := range []image.Rectangle{image.Rect(17, 11, 41, 29), image.Rect(0, 0, 17, 29), image.Rect(17, 0, 41, 11)} {
		draw.Draw(joined, part, s.Draw(all.Max, part, 3), part.Min, draw.Src)
	}
	if !bytes.Equal(joined.Pix, s.Draw(all.Max, all, 3).Pix) {
		t.Error("the parts differ from the picture that is drawn in one piece")
	}
	if c := joined.RGBAAt(20, 8); c.R/2 < c.B {
		t.Errorf("the red ball is %v", c)
	}
}

func TestShadowHasASoftEdge(t *testing.T) {
	s := oneBall()
	lit := func(x float32) (n int) {
		at := newSampler(0, 0)
		for range 100 {
			at.next()
			if s.falling(vec.V{X: x}, vec.V{Y: 1}, s.Light.at(at[2], at[3])).X > skylight.X {
				n++
			}
		}
		return n
	}
	if under, edge, away := lit(0), lit(1.25), lit(3); under != 0 || edge < 25 || edge > 75 || away != 100 {
		t.Errorf("of 100 rays, %d reach the lamp from under the ball, %d from the shadow's edge and %d from outside", under, edge, away)
	}
}

func TestMetalMirrorsWhatIsBehindTheEye(t *testing.T) {
	s := oneBall()
	s.Spheres = append(s.Spheres, Sphere{Center: vec.V{Y: 2, Z: 6}, Radius: 1, Color: white, Metal: true})
	if c := s.follow(vec.V{Y: 2, Z: 3}, vec.V{Z: 1}, 0.5, 0.5); c.X < 3*c.Z {
		t.Errorf("the mirror shows %v, want the red ball", c)
	}
}
