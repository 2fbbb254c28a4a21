package wire

import (
	"encoding/binary"
	"errors"

	"github.com/google/uuid"
)

// ErrMalformed reports a message that ends early or holds an impossible field.
var ErrMalformed = errors.New("malformed message")

// Fields builds a message. Each method appends one field.
type Fields []byte

// Uint appends a LEB128 number.
func (f Fields) Uint(v uint64) Fields { return binary.AppendUvarint(f, v) }

// Count appends a length or another number that is not negative.
func (f Fields) Count(n int) Fields { return f.Uint(uint64(n)) }

// Int appends a zigzag LEB128 number.
func (f Fields) Int(v int64) Fields { return binary.AppendVarint(f, v) }

// Bool appends 0 or 1.
func (f Fields) Bool(v bool) Fields {
	if v {
		return append(f, 1)
	}
	return append(f, 0)
}

// Fixed appends 8 little-endian bytes.
func (f Fields) Fixed(v uint64) Fields { return binary.LittleEndian.AppendUint64(f, v) }

// ID appends 16 bytes.
func (f Fields) ID(id uuid.UUID) Fields { return append(f, id[:]...) }

// Bytes appends a length and b.
func (f Fields) Bytes(b []byte) Fields { return append(f.Count(len(b)), b...) }

// Text appends a length and s.
func (f Fields) Text(s string) Fields { return append(f.Count(len(s)), s...) }

// Texts appends a count and each of list.
func (f Fields) Texts(list []string) Fields {
	f = f.Count(len(list))
	for _, s := range list {
		f = f.Text(s)
	}
	return f
}

// A Reader takes a message apart. After a bad field every method returns zero, and Err says so.
// Fields that a newer release has appended are left unread.
type Reader struct {
	rest []byte
	bad  bool
}

// Read returns a Reader of message.
func Read(message []byte) Reader { return Reader{rest: message} }

// Err is ErrMalformed if any field was.
func (r *Reader) Err() error {
	if r.bad {
		return ErrMalformed
	}
	return nil
}

// Fail marks the message as malformed.
func (r *Reader) Fail() { r.rest, r.bad = nil, true }

// Uint reads a LEB128 number.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Int reads a zigzag LEB128 number.
func (r *Reader) Int() int64 {
	v := r.Uint()
	return int64(v>>1) ^ -int64(v&1)
}

// Below reads a number that must be less than limit.
func (r *Reader) Below(limit int) int {
	v := r.Uint()
	if v >= uint64(limit) {
		r.Fail()
		return 0
	}
	return int(v)
}

// Count reads the length of a list whose elements take at least size bytes each.
func (r *Reader) Count(size int) int {
	n := r.Uint()
	if n > uint64(len(r.rest)/size) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Bool reads 0 or 1.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Fixed reads 8 little-endian bytes.
func (r *Reader) Fixed() uint64 {
	if len(r.rest) < 8 {
		r.Fail()
		return 0
	}
	v := binary.LittleEndian.Uint64(r.rest)
	r.rest = r.rest[8:]
	return v
}

// ID reads 16 bytes.
func (r *Reader) ID() (id uuid.UUID) {
	if len(r.rest) < len(id) {
		r.Fail()
	}
	r.rest = r.rest[copy(id[:], r.rest):]
	return id
}

// Bytes reads a length, and returns that many bytes of the message.
func (r *Reader) Bytes() []byte {
	n := r.Count(1)
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Text is Bytes as a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Texts reads a count of at most limit, and that many strings.
func (r *Reader) Texts(limit int) []string {
	var list []string
	for n := r.Below(limit + 1); len(list) < n && !r.bad; {
		list = append(list, r.Text())
	}
	return list
}

// Rest is all that has not been read.
func (r *Reader) Rest() []byte { return r.rest }
