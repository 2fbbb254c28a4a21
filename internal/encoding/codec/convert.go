package codec

import "math"

// convert returns the bits of a bool or number as p's type holds it.
func convert(t token, p *Plan) (uint64, error) {
	if (p.kind == kindBool) != (t.kind == wireBool) || t.kind > wireFloat64 {
		return 0, mismatch(t, p)
	}
	bits, ok := t.n, true
	switch p.kind {
	case kindFloat:
		bits, ok = toFloat(t, p.size)
	case kindInt, kindUint:
		bits, ok = toInteger(t, p.kind == kindInt, p.size)
	default:
	}
	if !ok {
		return 0, misfit("%v does not fit %v", t.scalar(), p.typ)
	}
	return bits, nil
}

func (t token) float() float64 {
	switch t.kind {
	case wireFloat32:
		return float64(math.Float32frombits(uint32(t.n)))
	case wireFloat64:
		return math.Float64frombits(t.n)
	case wireInt:
		return float64(int64(t.n))
	default:
		return float64(t.n)
	}
}

// whole turns a float into an integer token, if it is one.
func whole(f float64) (token, bool) {
	switch {
	case f != math.Trunc(f) || f < -(1<<63) || f >= 1<<64:
		return token{}, false
	case f < 0:
		return token{wireInt, uint64(int64(f))}, true
	default:
		return token{wireUint, uint64(f)}, true
	}
}

func toInteger(t token, signed bool, size int) (bits uint64, ok bool) {
	if t.kind >= wireFloat32 {
		if t, ok = whole(t.float()); !ok {
			return 0, false
		}
	}
	if signed {
		return t.n, signExtend(t.n, size) == t.n && (int64(t.n) < 0) == (t.kind == wireInt)
	}
	return t.n, t.kind == wireUint && t.n>>uint(8*size) == 0
}

func toFloat(t token, size int) (bits uint64, ok bool) {
	if t.kind == wireFloat32 && size == 4 || t.kind == wireFloat64 && size == 8 {
		return t.n, true
	}
	f := t.float()
	got, bits := f, math.Float64bits(f)
	if size == 4 {
		got, bits = float64(float32(f)), uint64(math.Float32bits(float32(f)))
	}
	if t.kind >= wireFloat32 {
		return bits, math.IsInf(got, 0) == math.IsInf(f, 0)
	}
	back, ok := whole(got)
	return bits, ok && back == t
}
