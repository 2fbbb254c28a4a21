package main

// #include "private.h"
import "C"

import (
	"math"
	"strings"
	"time"
	"unsafe"
)

func edit(h C.collage_value, path *C.const_char, f func(v *value, path string) error) C.collage_status {
	return export(func() error {
		v, path := find[*value](h.id), text(path, "path")
		return v.use(editing, func() error { return f(v, path) })
	})
}

func set(h C.collage_value, path *C.const_char, x any) C.collage_status {
	return edit(h, path, func(v *value, path string) error { return v.Set(path, x) })
}

// size refuses a count of bytes that no value can have, such as a negative one.
func size(count, each C.size_t) int {
	if each > 0 && uint64(count) > min(math.MaxUint32, math.MaxInt/2)/uint64(each) {
		refuse(errInvalid, "%d is more than one string, list or array can have", count)
	}
	return int(count * each)
}

//export collage_set_null
func collage_set_null(h C.collage_value, path *C.const_char) C.collage_status {
	return set(h, path, nil)
}

//export collage_set_bool
func collage_set_bool(h C.collage_value, path *C.const_char, to C.bool) C.collage_status {
	return set(h, path, bool(to))
}

//export collage_set_int
func collage_set_int(h C.collage_value, path *C.const_char, to C.int64_t) C.collage_status {
	return set(h, path, int64(to))
}

//export collage_set_uint
func collage_set_uint(h C.collage_value, path *C.const_char, to C.uint64_t) C.collage_status {
	if to <= math.MaxInt64 {
		return set(h, path, int64(to))
	}
	return set(h, path, uint64(to))
}

//export collage_set_float
func collage_set_float(h C.collage_value, path *C.const_char, to C.double) C.collage_status {
	return set(h, path, float64(to))
}

//export collage_set_string
func collage_set_string(h C.collage_value, path, to *C.const_char, length C.size_t) C.collage_status {
	return edit(h, path, func(v *value, path string) error {
		if length == 0 {
			return v.Set(path, "")
		}
		return v.Set(path, strings.Clone(unsafe.String((*byte)(unsafe.Pointer(need(to, "text"))), size(length, 1))))
	})
}

//export collage_set_time
func collage_set_time(h C.collage_value, path *C.const_char, seconds C.int64_t, nanoseconds C.int32_t) C.collage_status {
	return set(h, path, time.Unix(int64(seconds), int64(nanoseconds)).UTC())
}

//export collage_set_map
func collage_set_map(h C.collage_value, path *C.const_char) C.collage_status {
	return set(h, path, map[string]any{})
}

//export collage_set_length
func collage_set_length(h C.collage_value, path *C.const_char, length C.size_t) C.collage_status {
	return edit(h, path, func(v *value, path string) error { return v.Resize(path, size(length, 1)) })
}

//export collage_set_array
func collage_set_array(h C.collage_value, path *C.const_char, a *C.const_array) C.collage_status {
	return edit(h, path, func(v *value, path string) error {
		layout := layoutOf(need(a, "array").layout)
		if a.stride != C.size_t(layout.Size()) {
			refuse(errInvalid, "the stride is %d, but %.200v has %d bytes; give padding a field, or pack the struct", a.stride, layout, layout.Size())
		}
		var data []byte
		if bytes := size(a.count, a.stride); a.data != nil {
			data = unsafe.Slice((*byte)(a.data), bytes)
		}
		return v.SetArray(path, layout, int(a.count), data)
	})
}

//export collage_set_type
func collage_set_type(h C.collage_value, path, name *C.const_char) C.collage_status {
	return edit(h, path, func(v *value, path string) error { return v.SetType(path, text(name, "name")) })
}

//export collage_copy
func collage_copy(h C.collage_value, path *C.const_char, from C.collage_value, fromPath *C.const_char) C.collage_status {
	return export(func() error {
		v, path, source := find[*value](h.id), text(path, "path"), find[*value](from.id)
		var copied any
		err := source.use(reading, func() (err error) { copied, err = source.Copy(text(fromPath, "from_path")); return err })
		if err != nil {
			return err
		}
		return v.use(editing, func() error { return v.Put(path, copied) })
	})
}

//export collage_remove
func collage_remove(h C.collage_value, path *C.const_char) C.collage_status {
	return edit(h, path, func(v *value, path string) error { return v.Remove(path) })
}
