package codec

import (
	"encoding/binary"
	"math"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// MaxDepth bounds the nesting of a value's arrays and maps. A difference has one level more.
const MaxDepth = 128

// Extension types.
const (
	extRaw       = 67
	extTag       = 68 // the name of a registered type
	extReference = 69 // the number of a pointee
	extTime      = 0xff
)

type wireKind uint8

const (
	wireNil wireKind = iota
	wireBool
	wireUint // any integer from zero up
	wireInt  // a negative integer
	wireFloat32
	wireFloat64
	wireString
	wireBinary
	wireExt
	wireArray
	wireMap
)

func (k wireKind) String() string {
	return [...]string{
		"nil", "a bool", "an integer", "an integer", "a float", "a float",
		"a string", "bytes", "an extension value", "an array", "a map",
	}[k]
}

// A token is the head of a value. Its n is a number's bits, a count of items or entries,
// or the number of bytes that follow, an extension's type byte included.
type token struct {
	kind wireKind
	n    uint64
}

func (t token) hasBytes() bool { return t.kind >= wireString && t.kind <= wireExt }

func (t token) children() uint64 {
	switch t.kind {
	case wireArray:
		return t.n
	case wireMap:
		return 2 * t.n
	default:
		return 0
	}
}

// scalar is a nil, bool or number as an `any` holds it.
func (t token) scalar() any {
	switch t.kind {
	case wireBool:
		return t.n != 0
	case wireUint, wireInt:
		if t.kind == wireUint && t.n > math.MaxInt64 {
			return t.n
		}
		return int64(t.n)
	case wireFloat32:
		return math.Float32frombits(uint32(t.n))
	case wireFloat64:
		return math.Float64frombits(t.n)
	default:
		return nil
	}
}

// A head says what a first byte means. The token's n is base plus the size-1 bytes that follow.
type head struct {
	kind wireKind
	size uint8 // 0 for an invalid byte
	base int8
}

var heads = func() (h [256]head) {
	family := func(first byte, count int8, f func(i int8) head) {
		for i := range count {
			h[first+byte(i)] = f(i)
		}
	}
	for i := range msgpcode.PosFixedNumHigh + 1 {
		h[i] = head{wireUint, 1, int8(i)}
	}
	family(msgpcode.NegFixedNumLow, 32, func(i int8) head { return head{wireInt, 1, i - 32} })
	family(msgpcode.FixedStrLow, 32, func(i int8) head { return head{wireString, 1, i} })
	family(msgpcode.FixedMapLow, 16, func(i int8) head { return head{wireMap, 1, i} })
	family(msgpcode.FixedArrayLow, 16, func(i int8) head { return head{wireArray, 1, i} })
	family(msgpcode.False, 2, func(i int8) head { return head{wireBool, 1, i} })
	family(msgpcode.FixExt1, 5, func(i int8) head { return head{wireExt, 1, 1<<i + 1} })
	family(msgpcode.Uint8, 4, func(i int8) head { return head{wireUint, 1 + 1<<i, 0} })
	family(msgpcode.Int8, 4, func(i int8) head { return head{wireInt, 1 + 1<<i, 0} })
	family(msgpcode.Str8, 3, func(i int8) head { return head{wireString, 1 + 1<<i, 0} })
	family(msgpcode.Bin8, 3, func(i int8) head { return head{wireBinary, 1 + 1<<i, 0} })
	family(msgpcode.Ext8, 3, func(i int8) head { return head{wireExt, 1 + 1<<i, 1} })
	family(msgpcode.Array16, 2, func(i int8) head { return head{wireArray, 1 + 2<<i, 0} })
	family(msgpcode.Map16, 2, func(i int8) head { return head{wireMap, 1 + 2<<i, 0} })
	h[msgpcode.Nil] = head{wireNil, 1, 0}
	h[msgpcode.Float] = head{wireFloat32, 5, 0}
	h[msgpcode.Double] = head{wireFloat64, 9, 0}
	return h
}()

// parse reads the token at the start of b, which is not empty. Its size is 0 if there is none.
func parse(b []byte) (t token, size int) {
	h := heads[b[0]]
	t, size = token{h.kind, uint64(h.base)}, int(h.size)
	if size <= 1 {
		return t, size
	}
	if size > len(b) {
		return t, 0
	}
	switch size {
	case 2:
		t.n += uint64(b[1])
	case 3:
		t.n += uint64(binary.BigEndian.Uint16(b[1:]))
	case 5:
		t.n += uint64(binary.BigEndian.Uint32(b[1:]))
	default:
		t.n = binary.BigEndian.Uint64(b[1:])
	}
	if t.kind == wireInt {
		if t.n = signExtend(t.n, size-1); int64(t.n) >= 0 {
			t.kind = wireUint
		}
	}
	return t, size
}

func signExtend(n uint64, bytes int) uint64 {
	shift := uint(64 - 8*bytes)
	return uint64(int64(n<<shift) >> shift)
}

// validate checks the value at the start of data, and returns its size.
// Afterwards every count in it is backed by bytes, and a reader can't run off its end.
func validate(data []byte, depth int) (int, error) {
	outer := make([]uint64, 0, 8) // values left in the enclosing containers
	pos, left := 0, uint64(1)
	for {
		for left == 0 {
			if len(outer) == 0 {
				return pos, nil
			}
			left, outer = outer[len(outer)-1], outer[:len(outer)-1]
		}
		left--
		if pos == len(data) {
			return 0, corrupt("ends after %d bytes, inside a value", pos)
		}
		h := heads[data[pos]] // most tokens are one byte, and not worth a call
		t, size := token{h.kind, uint64(h.base)}, 1
		if h.size != 1 {
			if t, size = parse(data[pos:]); size == 0 {
				return 0, corrupt("no valid value at byte %d", pos)
			}
		}
		pos += size
		switch {
		case t.kind < wireString:
		case t.n > uint64(len(data)-pos):
			return 0, corrupt("%v at byte %d is longer than the data", t.kind, pos-size)
		case t.hasBytes():
			pos += int(t.n)
		case len(outer) >= depth:
			return 0, corrupt("nested more than %d deep", MaxDepth)
		default:
			outer, left = append(outer, left), t.children()
		}
	}
}

func validateAll(data []byte, depth int) error {
	n, err := validate(data, depth)
	if err == nil && n < len(data) {
		return corrupt("%d bytes after the value", len(data)-n)
	}
	return err
}

// A reader walks bytes that have passed validate.
type reader struct{ b []byte }

func (r *reader) next() token {
	t, size := parse(r.b)
	r.b = r.b[size:]
	return t
}

func (r *reader) peek() token {
	t, _ := parse(r.b)
	return t
}

func (r *reader) take(n uint64) []byte {
	b := r.b[:n:n]
	r.b = r.b[n:]
	return b
}

// skip passes a whole value and returns its encoding.
func (r *reader) skip() []byte {
	start := r.b
	for left := uint64(1); left > 0; left-- {
		t := r.next()
		if t.hasBytes() {
			r.b = r.b[t.n:]
		}
		left += t.children()
	}
	return start[:len(start)-len(r.b)]
}

// sizeUpTo returns the size of the next value, unless that is beyond most.
func (r reader) sizeUpTo(most int) (size int, ok bool) {
	start := len(r.b)
	for left := uint64(1); left > 0 && start-len(r.b) <= most; left-- {
		t := r.next()
		if t.hasBytes() {
			r.b = r.b[t.n:]
		}
		left += t.children()
	}
	return start - len(r.b), start-len(r.b) <= most
}

// atReference returns the number of the pointee that the next value refers to, if it does.
func (r *reader) atReference() (number uint64, size int, ok bool) {
	if code := r.b[0]; code < msgpcode.FixExt1 || code > msgpcode.FixExt8 || r.b[1] != extReference {
		return 0, 0, false
	}
	size = 2 + 1<<(r.b[0]-msgpcode.FixExt1)
	for _, b := range r.b[2:size] {
		number = number<<8 | uint64(b)
	}
	return number, size, true
}

// reference passes the next value if it is one.
func (r *reader) reference() (number uint64, ok bool) {
	number, size, ok := r.atReference()
	r.b = r.b[size:]
	return number, ok
}

// str passes a value, and returns its text if it is a string.
func (r *reader) str() ([]byte, bool) {
	t, size := parse(r.b)
	if t.kind != wireString {
		r.skip()
		return nil, false
	}
	r.b = r.b[size:]
	return r.take(t.n), true
}

// extension returns the data of the next value if that is of the given type, and does not pass it.
func (r reader) extension(typ byte) ([]byte, bool) {
	if t := r.next(); t.kind == wireExt && r.b[0] == typ {
		return r.b[1:t.n], true
	}
	return nil, false
}

func (r *reader) skipPrefix(prefix string) bool {
	if len(r.b) < len(prefix) || string(r.b[:len(prefix)]) != prefix {
		return false
	}
	r.b = r.b[len(prefix):]
	return true
}

// skipNil passes the next value if it is nil.
func (r *reader) skipNil() bool {
	if r.b[0] != msgpcode.Nil {
		return false
	}
	r.b = r.b[1:]
	return true
}
