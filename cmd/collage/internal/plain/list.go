package plain

import (
	"reflect"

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

// unpack expands a range alone, as a whole mesh would take thirty times its size.
func unpack(r codec.Records, from, to int) (list []any, err error) {
	whole, _ := codec.ArrayOf(r)
	part, data, err := codec.NewArray(whole.Layout, to-from)
	if err == nil {
		copy(data, whole.Data[from*whole.Layout.Size():])
		err = codec.Transcode(&list, &part)
	}
	return list, err
}

// Count is how many values Convert makes of v if it summarises nothing. Each 16 bytes of text count as one.
func Count(v any) int {
	n, isList := length(v)
	switch v := v.(type) {
	case string:
		return 1 + len(v)/16
	case []byte:
		return 1 + n/8
	case []any:
		n = 1
		for _, item := range v {
			n += Count(item)
		}
		return n
	}
	if isList {
		first, _ := items(v, 0, min(n, 1))
		return 1 + n*(Count(first)-1)
	}
	if m := reflect.ValueOf(v); m.Kind() == reflect.Map {
		for _, value := range m.Seq2() {
			n += Count(value.Interface())
		}
	}
	return 1 + n
}

func decode(data []byte, into any) error {
	plan, v, err := codec.Of(into)
	if err != nil {
		return err
	}
	return plan.Decode(data, v)
}
