package codec

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"github.com/collage/collage/internal/encoding/buffer"
)

// Records is what an `any` holds for a raw slice of structs or arrays. It keeps them packed,
// as a map for each vertex of a mesh would take thirty times the memory.
type Records struct {
	desc string
	size int
	data []byte
}

// Len is the number of elements.
func (r Records) Len() int { return len(r.data) / max(r.size, 1) }

// MarshalJSON gives an array of objects or arrays. NaN and infinities become null.
func (r Records) MarshalJSON() ([]byte, error) {
	if r.Len() == 0 {
		return []byte("[]"), nil
	}
	s, err := parseShape([]byte(r.desc))
	if err != nil {
		return nil, err
	}
	return s.appendJSONList(nil, r.data, r.Len()), nil
}

func (r Records) String() string {
	b, err := r.MarshalJSON()
	if err != nil {
		return err.Error()
	}
	return string(b)
}

func (s *shape) appendJSONList(b, data []byte, n int) []byte {
	b = append(b, '[')
	for i := range n {
		b = append(s.appendJSON(b, data[i*s.size:]), ',')
	}
	return append(b[:len(b)-1], ']')
}

func (s *shape) appendJSON(b, data []byte) []byte {
	switch s.kind {
	case kindStruct:
		b = append(b, '{')
		for i, part := range s.parts {
			key := reader{[]byte(s.keys[i])}
			name, _ := key.str()
			quoted, _ := json.Marshal(string(name)) // strings always marshal
			b = append(append(b, quoted...), ':')
			b, data = append(part.appendJSON(b, data), ','), data[part.size:]
		}
		return append(b[:len(b)-1], '}')
	case kindArray:
		return s.parts[0].appendJSONList(b, data, s.length)
	case kindBool:
		return strconv.AppendBool(b, data[0] != 0)
	case kindInt:
		return strconv.AppendInt(b, int64(signExtend(s.bits(data), s.size)), 10)
	case kindUint:
		return strconv.AppendUint(b, s.bits(data), 10)
	default:
		f := math.Float64frombits(s.bits(data))
		if s.size == 4 {
			f = float64(math.Float32frombits(uint32(s.bits(data))))
		}
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return append(b, "null"...)
		}
		return strconv.AppendFloat(b, f, 'g', -1, 8*s.size)
	}
}

// Opaque is what an `any` holds for an unknown extension value, and for a map key that Go could
// not compare once decoded: bytes, an array or a struct. It is the value's MessagePack.
type Opaque string

// String gives bytes and extension values in hexadecimal, and other values as fmt prints them.
func (o Opaque) String() string {
	data := []byte(o)
	if validateAll(data, MaxDepth) != nil {
		return hex.EncodeToString(data)
	}
	if name, ok := o.TypeName(); ok {
		return name
	}
	if number, ok := o.Reference(); ok {
		return "#" + strconv.FormatUint(number, 10)
	}
	d := newDecoder(data)
	x, err := d.dynamic()
	if _, unknown := x.(Opaque); d.finish(err) != nil || unknown {
		return hex.EncodeToString(data)
	}
	if b, ok := x.([]byte); ok {
		return hex.EncodeToString(b)
	}
	return fmt.Sprint(x)
}

// TypeKey is the key that stands for a registered type.
func TypeKey(name string) (Opaque, error) {
	if !isTypeName(name) {
		return "", fmt.Errorf("the name of a type is 1 to %d bytes of UTF-8, not %.300q", maxTypeName, name)
	}
	return Opaque(typeTag(name)), nil
}

// ReferenceTo is the key of a graph's pointee.
func ReferenceTo(number uint64) Opaque {
	var out buffer.Buffer
	writer{&out}.reference(number)
	return Opaque(out.B)
}

// TypeName returns the name of a registered type, if o is the key that stands for it.
func (o Opaque) TypeName() (string, bool) {
	if validateAll([]byte(o), 0) != nil {
		return "", false
	}
	name, ok := reader{[]byte(o)}.extension(extTag)
	return string(name), ok
}

// Reference returns the number of a graph's pointee, if o refers to one. The root's is 0.
func (o Opaque) Reference() (uint64, bool) {
	if validateAll([]byte(o), 0) != nil {
		return 0, false
	}
	return (&reader{[]byte(o)}).reference()
}

// MarshalText gives String.
func (o Opaque) MarshalText() ([]byte, error) { return []byte(o.String()), nil }
