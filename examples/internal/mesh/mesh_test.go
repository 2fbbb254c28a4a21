package mesh

import (
	"math"
	"testing"
)

func TestKnotIsClosedAndFacesOutward(t *testing.T) {
	m := Knot()
	edges := map[[2]uint32]int{}
	for _, tri := range m.Triangles {
		for corner, i := range tri {
			edges[[2]uint32{i, tri[(corner+1)%3]}]++
			if v := m.Vertices[i]; v.Position.Len() > 1.0001 || v.Normal.Dot(m.area(tri).Unit()) < 0.9 {
				t.Fatalf("vertex %v is outside the unit sphere, or disagrees with its face", v)
			}
		}
	}
	for e, n := range edges {
		if n != 1 || edges[[2]uint32{e[1], e[0]}] != 1 {
			t.Fatalf("edge %v does not join exactly two faces", e)
		}
	}
}

func TestNewFitsAnyScaleAndKeepsEdgesSharp(t *testing.T) {
	for _, c := range []struct{ size, origin float64 }{{1, 0}, {1e-30, 0}, {0.01, 5e6}, {1.7e308, 0}} {
		s, o := c.size, c.origin
		points := [][3]float64{{o + s, s, s}, {o + s, -s, -s}, {o - s, s, -s}, {o - s, -s, s}, {-1e9, 0, 0}}
		m, err := New(points, [][3]uint32{{0, 1, 2}, {0, 3, 1}, {0, 2, 3}, {1, 3, 2}})
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		for _, tri := range m.Triangles {
			for _, i := range tri {
				v := m.Vertices[i]
				if ok := math.Abs(float64(v.Position.Len())-1) < 1e-4 && v.Normal.Dot(m.area(tri).Unit()) > 0.999; !ok {
					t.Fatalf("%+v: tetrahedron has corner %v", c, v)
				}
			}
		}
	}
}

func TestNewRefusesNothingToDraw(t *testing.T) {
	if _, err := New([][3]float64{{1, 1, 1}}, [][3]uint32{{0, 0, 0}}); err == nil {
		t.Fatal("a single point was accepted")
	}
}
