package vec

import (
	"math"
	"testing"
)

func TestGeometry(t *testing.T) {
	x, y, z := V{X: 1}, V{Y: 1}, V{Z: 1}
	yaw, pitch, both := Turntable(math.Pi/2, 0), Turntable(0, math.Pi/2), Turntable(math.Pi/2, math.Pi/2)
	for name, c := range map[string]struct{ got, want V }{
		"right-handed":              {x.Cross(y), z},
		"unit":                      {V{0, 3, 4}.Unit(), V{0, 0.6, 0.8}},
		"unit of zero":              {V{}.Unit(), V{}},
		"yaw turns the front right": {yaw.Apply(z), x},
		"pitch tips the top front":  {pitch.Apply(y), z},
		"yaw comes first":           {both.Apply(x), y},
	} {
		if d := c.got.Sub(c.want).Len(); d > 1e-6 || math.IsNaN(float64(d)) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}
