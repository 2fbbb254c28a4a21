package compat

import (
	"encoding/binary"
	"fmt"
	"testing"
)

type (
	id   [16]byte
	rest []byte // ends a frame, without a length
)

// fields encodes an int or uint64 as a number, an int64 as the page's int, and a string as a text.
func fields(values ...any) (b []byte) {
	for _, v := range values {
		switch v := v.(type) {
		case int:
			b = binary.AppendUvarint(b, uint64(v))
		case uint64:
			b = binary.AppendUvarint(b, v)
		case int64:
			b = binary.AppendVarint(b, v)
		case string:
			b = append(binary.AppendUvarint(b, uint64(len(v))), v...)
		case id:
			b = append(b, v[:]...)
		case rest:
			b = append(b, v...)
		default:
			panic(fmt.Sprintf("a %T is no field", v))
		}
	}
	return b
}

// A frame is read field by field.
type frame struct {
	t    *testing.T
	kind uint16
	lane lane
	data []byte
}

func (f *frame) take(n int) []byte {
	f.t.Helper()
	if n < 0 || n > len(f.data) {
		f.t.Fatalf("a frame of kind %04X ends early", f.kind)
	}
	b := f.data[:n]
	f.data = f.data[n:]
	return b
}

func (f *frame) number() uint64 {
	f.t.Helper()
	v, n := binary.Uvarint(f.data)
	f.take(max(n, 1))
	return v
}

func (f *frame) id() id       { return id(f.take(len(id{}))) }
func (f *frame) text() string { return string(f.take(int(f.number()))) }

// expect reads fields that must have these values.
func (f *frame) expect(values ...any) *frame {
	f.t.Helper()
	want := fields(values...)
	if got := f.take(len(want)); string(got) != string(want) {
		f.t.Fatalf("a frame of kind %04X has % x in place of % x", f.kind, got, want)
	}
	return f
}
