package plain

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
)

// length reports whether v is an array of any kind, and how long.
func length(v any) (int, bool) {
	if r, ok := v.(codec.Records); ok {
		return r.Len(), true
	}
	if list := reflect.ValueOf(v); list.Kind() == reflect.Slice {
		return list.Len(), true
	}
	return 0, false
}

// items copies a range of an array.
func items(v any, from, to int) ([]any, error) {
	if r, ok := v.(codec.Records); ok && from < to {
		return unpack(r, from, to)
	}
	list := make([]any, to-from)
	for i := range list {
		list[i] = reflect.ValueOf(v).Index(from + i).Interface()
	}
	return list, nil
}

// unpack expands a range alone, as a whole mesh would take thirty times its size. It cuts the
// raw value, which is the element type followed by the elements (see doc/encoding.md).
func unpack(r codec.Records, from, to int) ([]any, error) {
	encoded, err := encode(&r)
	if err != nil {
		return nil, err
	}
	rest := bytes.NewReader(encoded)
	d := msgpack.NewDecoder(rest)
	ext, _, err := d.DecodeExtHeader()
	if err != nil {
		return nil, err
	}
	elementType, err := d.DecodeRaw()
	if err != nil {
		return nil, err
	}
	data, size := encoded[len(encoded)-rest.Len():], rest.Len()/r.Len()
	data = data[from*size : to*size]

	var head bytes.Buffer
	if err := msgpack.NewEncoder(&head).EncodeExtHeader(ext, len(elementType)+len(data)); err != nil {
		return nil, err
	}
	var list []any
	err = decode(slices.Concat(head.Bytes(), elementType, data), &list)
	return list, err
}

func encode(from any) ([]byte, error) {
	plan, v, err := codec.Of(from)
	if err != nil {
		return nil, err
	}
	var out buffer.Buffer
	err = plan.Encode(&out, v)
	return out.B, err
}

func decode(data []byte, into any) error {
	plan, v, err := codec.Of(into)
	if err != nil {
		return err
	}
	return plan.Decode(data, v)
}
