package obj

import "slices"

// maxCorners bounds the time that one face can take to triangulate.
const maxCorners = 4096

// triangulate appends a polygon's triangles to out. It cuts off one ear after
// another, since a fan would fill in the notches of a concave face.
func triangulate(out [][3]uint32, points [][3]float64, corners []uint32) [][3]uint32 {
	if len(corners) == 3 {
		return append(out, [3]uint32(corners))
	}
	var normal [3]float64
	for i := 2; i < len(corners); i++ {
		n := cross(points[corners[0]], points[corners[i-1]], points[corners[i]])
		normal = [3]float64{normal[0] + n[0], normal[1] + n[1], normal[2] + n[2]}
	}
	// turn is positive where a, b, c go round the same way as the polygon.
	turn := func(a, b, c uint32) float64 {
		n := cross(points[a], points[b], points[c])
		return n[0]*normal[0] + n[1]*normal[1] + n[2]*normal[2]
	}
	isEar := func(a, b, c uint32) bool {
		return turn(a, b, c) > 0 && !slices.ContainsFunc(corners, func(p uint32) bool {
			return p != a && p != b && p != c && turn(a, b, p) >= 0 && turn(b, c, p) >= 0 && turn(c, a, p) >= 0
		})
	}
	for i, misses := 0, 0; len(corners) > 3 && misses < len(corners); {
		n := len(corners)
		i %= n
		if a, b, c := corners[i], corners[(i+1)%n], corners[(i+2)%n]; isEar(a, b, c) {
			out = append(out, [3]uint32{a, b, c})
			corners, misses = slices.Delete(corners, (i+1)%n, (i+1)%n+1), 0
		} else {
			misses++
		}
		i++
	}
	// What is left is a triangle, or crosses itself and has no right answer.
	for i := 2; i < len(corners); i++ {
		out = append(out, [3]uint32{corners[0], corners[i-1], corners[i]})
	}
	return out
}

// cross returns (b-a)×(c-a).
func cross(a, b, c [3]float64) [3]float64 {
	for i := range a {
		b[i] -= a[i]
		c[i] -= a[i]
	}
	return [3]float64{b[1]*c[2] - b[2]*c[1], b[2]*c[0] - b[0]*c[2], b[0]*c[1] - b[1]*c[0]}
}
