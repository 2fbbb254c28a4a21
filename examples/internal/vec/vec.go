// Package vec is the vector maths that the examples' renderers share.
package vec

import "math"

// V is a point or a direction in a right-handed space.
type V struct{ X, Y, Z float32 }

// Add returns a+b.
func (a V) Add(b V) V { return V{a.X + b.X, a.Y + b.Y, a.Z + b.Z} }

// Sub returns a-b.
func (a V) Sub(b V) V { return V{a.X - b.X, a.Y - b.Y, a.Z - b.Z} }

// Scale returns a times s.
func (a V) Scale(s float32) V { return V{a.X * s, a.Y * s, a.Z * s} }

// Mul returns the product of each pair of components, which is how colours filter.
func (a V) Mul(b V) V { return V{a.X * b.X, a.Y * b.Y, a.Z * b.Z} }

// Dot returns the scalar product.
func (a V) Dot(b V) float32 { return a.X*b.X + a.Y*b.Y + a.Z*b.Z }

// Cross returns the vector product.
func (a V) Cross(b V) V {
	return V{a.Y*b.Z - a.Z*b.Y, a.Z*b.X - a.X*b.Z, a.X*b.Y - a.Y*b.X}
}

// Len returns the length.
func (a V) Len() float32 { return float32(math.Sqrt(float64(a.Dot(a)))) }

// Unit returns a at length 1. A vector too short to have a direction gives zero.
func (a V) Unit() V {
	n := a.Len()
	if n == 0 {
		return V{}
	}
	return a.Scale(1 / n)
}

// Matrix is a 3×3 matrix, by rows.
type Matrix [3]V

// Apply returns m times v.
func (m *Matrix) Apply(v V) V { return V{m[0].Dot(v), m[1].Dot(v), m[2].Dot(v)} }

// Turntable returns the rotation by yaw about the y axis, then by pitch about
// the x axis, both in radians.
func Turntable(yaw, pitch float64) Matrix {
	sy, cy := math.Sincos(yaw)
	sp, cp := math.Sincos(pitch)
	return Matrix{
		{float32(cy), 0, float32(sy)},
		{float32(sp * sy), float32(cp), float32(-sp * cy)},
		{float32(-cp * sy), float32(sp), float32(cp * cy)},
	}
}
