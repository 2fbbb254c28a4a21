package codec

import (
	"reflect"

	"github.com/collage/collage/internal/encoding/buffer"
)

// Bounds on an element type from a peer.
const (
	maxDescSize  = 64 << 10
	maxDescDepth = 32
	maxElemSize  = 1 << 26
)

// byteDesc is the element type of MessagePack's own bin values.
const byteDesc = "\xa2u8"

// A shape is a parsed element type of a raw value.
type shape struct {
	kind     kind
	desc     string       // that it was parsed from, while that lasts
	size     int          // on the wire
	expanded int64        // at most this long as ordinary MessagePack
	slice    reflect.Type // what holds a run of these numbers in an `any`

	length       int      // of an array
	first, whole int      // of an array in a batch: where its elements go, and how many there are in all
	keys         []string // a struct's encoded field names
	parts        []*shape // a struct's fields, or an array's element
}

var numberShapes = map[string]*shape{
	"bool": numberShape[bool]("bool", kindBool),
	"i8":   numberShape[int8]("i8", kindInt),
	"i16":  numberShape[int16]("i16", kindInt),
	"i32":  numberShape[int32]("i32", kindInt),
	"i64":  numberShape[int64]("i64", kindInt),
	"u8":   numberShape[uint8]("u8", kindUint),
	"u16":  numberShape[uint16]("u16", kindUint),
	"u32":  numberShape[uint32]("u32", kindUint),
	"u64":  numberShape[uint64]("u64", kindUint),
	"f32":  numberShape[float32]("f32", kindFloat),
	"f64":  numberShape[float64]("f64", kindFloat),
}

func numberShape[T any](name string, k kind) *shape {
	size := int(reflect.TypeFor[T]().Size())
	return &shape{kind: k, desc: string(appendString(nil, name)), size: size, expanded: int64(size) + 1, slice: reflect.TypeFor[[]T]()}
}

// splitRaw takes a bin value, or the bytes of an extension value, apart into its element type
// and elements. It reports false for any other value.
func splitRaw(k wireKind, payload []byte) (desc string, data []byte, ok bool) {
	if k == wireBinary {
		return byteDesc, payload, true
	}
	if k != wireExt || payload[0] != extRaw {
		return "", nil, false
	}
	n, err := validate(payload[1:], maxDescDepth)
	if err != nil {
		return "", nil, false
	}
	return view(payload[1 : 1+n]), payload[1+n:], true
}

func parseShape(desc []byte) (*shape, error) {
	if len(desc) > maxDescSize {
		return nil, corrupt("an element type of %d bytes", len(desc))
	}
	if err := validateAll(desc, maxDescDepth); err != nil {
		return nil, err
	}
	r := reader{desc}
	if s := r.shape(); s != nil {
		return s, nil
	}
	return nil, corrupt("bad element type in a raw value")
}

// shape returns nil for anything but an element type of a sane size.
func (r *reader) shape() (s *shape) {
	start := r.b
	defer func() {
		if s != nil && !s.kind.scalar() {
			s.desc = view(start[:len(start)-len(r.b)])
		}
	}()
	switch t := r.next(); {
	case t.kind == wireString:
		return numberShapes[string(r.take(t.n))]
	case t.kind == wireArray && t.n == 2:
		count := r.next()
		if count.kind != wireUint || count.n == 0 {
			return nil
		}
		elem := r.shape()
		if elem == nil || count.n > uint64(maxElemSize/elem.size) {
			return nil
		}
		n := int(count.n)
		return &shape{
			kind: kindArray, size: n * elem.size, expanded: maxHead + int64(n)*elem.expanded,
			length: n, parts: []*shape{elem},
		}
	case t.kind == wireMap && t.n > 0:
		return r.structShape(int(t.n))
	default:
		return nil
	}
}

func (r *reader) structShape(fields int) *shape {
	s := &shape{kind: kindStruct, expanded: maxHead}
	for range fields {
		if r.peek().kind != wireString {
			return nil
		}
		key := r.skip()
		part := r.shape()
		if part == nil || part.size > maxElemSize-s.size {
			return nil
		}
		s.keys, s.parts = append(s.keys, string(key)), append(s.parts, part)
		s.size += part.size
		s.expanded += int64(len(key)) + part.expanded
	}
	return s
}

// expand appends the element at the start of data as ordinary MessagePack. That way the rules
// for names and ranges are written once, and hold between any two element types.
func (s *shape) expand(b, data []byte) []byte {
	switch s.kind {
	case kindStruct:
		b = appendHead(b, wireMap, len(s.parts))
		for i, part := range s.parts {
			b, data = part.expand(append(b, s.keys[i]...), data), data[part.size:]
		}
		return b
	case kindArray:
		elem := s.parts[0]
		if elem.kind == kindUint && elem.size == 1 {
			return buffer.Append(appendHead(b, wireBinary, s.size), data[:s.size])
		}
		b = appendHead(b, wireArray, s.length)
		for i := range s.length {
			b = elem.expand(b, data[i*elem.size:])
		}
		return b
	default:
		return appendScalar(b, s.kind, s.size, s.bits(data))
	}
}

func (s *shape) bits(data []byte) (bits uint64) {
	for i, c := range data[:s.size] {
		bits |= uint64(c) << (8 * i)
	}
	return bits
}
