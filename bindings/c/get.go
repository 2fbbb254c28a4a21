package main

// #include "private.h"
import "C"

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unsafe"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/encoding/untyped"
	"github.com/collage/collage/object"
)

var kindNames = [...]string{"null", "a bool", "an integer", "an integer", "a float", "a string", "a time", "a list", "a map", "an array", "of another kind"}

func kindOf(x any) (kind C.collage_kind, length int) {
	switch x := x.(type) {
	case nil:
		return C.COLLAGE_NULL, 0
	case bool:
		return C.COLLAGE_BOOL, 0
	case int64:
		return C.COLLAGE_INT, 0
	case uint64:
		return C.COLLAGE_UINT, 0
	case float32, float64:
		return C.COLLAGE_FLOAT, 0
	case string:
		return C.COLLAGE_STRING, len(x)
	case time.Time:
		return C.COLLAGE_TIME, 0
	case []any:
		return C.COLLAGE_LIST, len(x)
	case map[string]any:
		return C.COLLAGE_MAP, len(x)
	case map[any]any:
		return C.COLLAGE_MAP, len(x)
	case untyped.Struct:
		return C.COLLAGE_MAP, len(x.Layout.Fields())
	case codec.Array:
		return C.COLLAGE_ARRAY, x.Len()
	}
	return C.COLLAGE_OTHER, 0
}

// get passes a part to f, which reports whether it is what the caller wants.
func get(h C.collage_value, path *C.const_char, want string, f func(*views, untyped.Part) bool) C.collage_status {
	return export(func() error {
		v, path := find[*value](h.id), text(path, "path")
		return v.use(reading, func() error {
			part, err := v.Get(path)
			if err != nil || f(&v.views, part) {
				return err
			}
			kind, _ := kindOf(part.Value)
			got := kindNames[kind]
			if kind >= C.COLLAGE_INT && kind <= C.COLLAGE_FLOAT {
				got = fmt.Sprint(part.Value)
			}
			return fmt.Errorf("%w: %.200s is %s, and not %s", object.ErrType, cmp.Or(path, "the value"), got, want)
		})
	})
}

// convert follows the rules by which a value fits a Go replica's field.
func convert[T any](x any) (t T, ok bool) {
	switch x := x.(type) {
	case T:
		return x, true
	case nil, int64, uint64, float32, float64, string:
		return t, codec.Transcode(&t, &x) == nil
	}
	return t, false
}

func getScalar[T any](h C.collage_value, path *C.const_char, want string, result *T) C.collage_status {
	return get(h, path, want, func(_ *views, p untyped.Part) bool {
		need(result, "result")
		x, ok := convert[T](p.Value)
		if ok {
			*result = x
		}
		return ok
	})
}

//export collage_get_info
func collage_get_info(h C.collage_value, path *C.const_char, info *C.collage_info) C.collage_status {
	return get(h, path, "", func(v *views, p untyped.Part) bool {
		kind, length := kindOf(p.Value)
		*need(info, "info") = C.collage_info{kind: kind, length: C.size_t(length), _type: v.text(p.Type), pointee: C.int64_t(p.Pointee)}
		return true
	})
}

//export collage_get_bool
func collage_get_bool(h C.collage_value, path *C.const_char, result *C.bool) C.collage_status {
	return getScalar(h, path, "a bool", (*bool)(result))
}

//export collage_get_int
func collage_get_int(h C.collage_value, path *C.const_char, result *C.int64_t) C.collage_status {
	return getScalar(h, path, "an int64_t", (*int64)(result))
}

//export collage_get_uint
func collage_get_uint(h C.collage_value, path *C.const_char, result *C.uint64_t) C.collage_status {
	return getScalar(h, path, "a uint64_t", (*uint64)(result))
}

//export collage_get_float
func collage_get_float(h C.collage_value, path *C.const_char, result *C.double) C.collage_status {
	return getScalar(h, path, "a double", (*float64)(result))
}

//export collage_get_string
func collage_get_string(h C.collage_value, path *C.const_char, result **C.const_char, length *C.size_t) C.collage_status {
	return get(h, path, "a string", func(v *views, p untyped.Part) bool {
		need(result, "text")
		s, ok := convert[string](p.Value)
		if ok {
			*result = v.text(s)
			_ = give(length, C.size_t(len(s)), nil)
		}
		return ok
	})
}

//export collage_get_time
func collage_get_time(h C.collage_value, path *C.const_char, seconds *C.int64_t, nanoseconds *C.int32_t) C.collage_status {
	return get(h, path, "a time", func(_ *views, p untyped.Part) bool {
		need(seconds, "unix_seconds")
		need(nanoseconds, "nanoseconds")
		t, ok := convert[time.Time](p.Value)
		if ok {
			*seconds, *nanoseconds = C.int64_t(t.Unix()), C.int32_t(t.Nanosecond())
		}
		return ok
	})
}

//export collage_get_id
func collage_get_id(h C.collage_value, path *C.const_char, result *C.collage_id) C.collage_status {
	return get(h, path, "an id", func(_ *views, p untyped.Part) bool {
		need(result, "id")
		id, ok := convert[co.ID](p.Value)
		if a, _ := p.Value.(codec.Array); len(a.Data) == len(id) && a.Layout.Equal(byteLayout) {
			id, ok = co.ID(a.Data), true
		}
		if ok {
			*result = idOf(id)
		}
		return ok
	})
}

//export collage_get_keys
func collage_get_keys(h C.collage_value, path *C.const_char, result **C.const_key, count *C.size_t) C.collage_status {
	return get(h, path, "a map", func(v *views, p untyped.Part) bool {
		need(result, "keys")
		need(count, "count")
		keys, ok := untyped.Keys(p.Value)
		if !ok && p.Value != nil {
			return false
		}
		var all strings.Builder // structs of one type share their list
		for _, key := range keys {
			kind, _ := kindOf(key.Value)
			all.WriteByte(byte(kind))
			all.WriteString(key.Step)
		}
		*count, *result = C.size_t(len(keys)), remember(&v.keys, all.String(), func() *C.collage_key {
			list := allocate[C.collage_key](v, len(keys))
			for i, key := range keys {
				kind, _ := kindOf(key.Value)
				list[i] = C.collage_key{kind: kind, text: v.text(key.Text), length: C.size_t(len(key.Text)), step: v.text(key.Step)}
			}
			return unsafe.SliceData(list)
		})
		return true
	})
}

var byteLayout, _ = codec.ParseLayout("u8")

func arrayOf(p untyped.Part) (codec.Array, bool) {
	if p.Value == nil {
		return codec.Array{Layout: byteLayout}, true
	}
	a, ok := p.Value.(codec.Array)
	return a, ok
}

//export collage_get_array
func collage_get_array(h C.collage_value, path *C.const_char, result *C.collage_array) C.collage_status {
	return get(h, path, "an array", func(v *views, p untyped.Part) bool {
		need(result, "array")
		a, ok := arrayOf(p)
		if ok {
			*result = v.array(a)
		}
		return ok
	})
}

//export collage_pin_array
func collage_pin_array(h C.collage_value, path *C.const_char, result *C.collage_array, out *C.collage_pin) C.collage_status {
	return get(h, path, "an array", func(_ *views, p untyped.Part) bool {
		need(result, "array")
		need(out, "pin")
		a, ok := arrayOf(p)
		if ok {
			kept := new(pin)
			*result, out.id = kept.array(a), newHandle(kept)
		}
		return ok
	})
}

func layoutOf(s *C.const_char) codec.Layout {
	layout, err := codec.ParseLayout(text(s, "layout"))
	if err != nil {
		refuse(errInvalid, "%v", err)
	}
	return layout
}

//export collage_layout_field
func collage_layout_field(layout, path *C.const_char, result *C.collage_field) C.collage_status {
	return export(func() error {
		need(result, "field")
		f, err := object.Array{Layout: layoutOf(layout).String()}.Field(text(path, "path"))
		field := C.collage_field{count: C.size_t(f.Count), offset: C.size_t(f.Offset)}
		fill(field._type[:], f.Type)
		return give(result, field, err)
	})
}
