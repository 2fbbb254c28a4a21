// Package plain turns an object that was mapped without its Go type into what JSON can hold.
package plain

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/codec"
)

// An array of more than Long items is summarised by its length and its first few.
const (
	Long = 64
	few  = 8
)

type summary struct {
	Length int `json:"$length"`
	First  any `json:"$first"`
}

type entry struct {
	Key   any `json:"key"`
	Value any `json:"value"`
}

// Convert returns v in a form that encoding/json accepts. With full it summarises nothing.
func Convert(v any, full bool) (any, error) {
	switch v := v.(type) {
	case float32:
		return finite(float64(v), v), nil
	case float64:
		return finite(v, v), nil
	case string, time.Time, codec.Opaque:
		return text(v), nil
	case []byte:
		if len(v) > Long && !full {
			return summary{len(v), "0x" + hex.EncodeToString(v[:few])}, nil
		}
		return text(v), nil
	}
	if n, ok := length(v); ok {
		return convertList(v, n, full)
	}
	if m := reflect.ValueOf(v); m.Kind() == reflect.Map {
		return convertMap(m, full)
	}
	return v, nil
}

// Shortened counts the arrays that Convert has summarised.
func Shortened(converted any) (n int) {
	switch v := converted.(type) {
	case summary:
		return 1
	case []any:
		for _, item := range v {
			n += Shortened(item)
		}
	case map[string]any:
		for _, value := range v {
			n += Shortened(value)
		}
	case []entry:
		for _, e := range v {
			n += Shortened(e.Value)
		}
	}
	return n
}

func finite(f float64, v any) any {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return fmt.Sprint(f)
	}
	if math.Abs(f) >= 1<<53 { // JSON would spell it as an integer, which it is not
		return json.Number(strconv.FormatFloat(f, 'e', -1, reflect.TypeOf(v).Bits()))
	}
	return v
}

// text spells a key, or a value that JSON has no type for.
func text(v any) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case string:
		if !utf8.ValidString(v) {
			quoted := strconv.Quote(v)
			return quoted[1 : len(quoted)-1]
		}
	case time.Time:
		return v.Format(time.RFC3339Nano)
	case []byte:
		id, err := uuid.FromBytes(v)
		if err == nil && (id == uuid.Nil || id.Variant() == uuid.RFC4122 && id.Version() >= 1 && id.Version() <= 8) {
			return id.String()
		}
		return "0x" + hex.EncodeToString(v)
	case codec.Opaque:
		var inner any
		if decode([]byte(v), &inner) == nil {
			if b, ok := inner.([]byte); ok {
				return text(b)
			}
		}
	}
	return fmt.Sprint(v)
}

func convertList(v any, n int, full bool) (any, error) {
	shown := n
	if n > Long && !full {
		shown = few
	}
	list, err := items(v, 0, shown)
	for i := 0; i < len(list) && err == nil; i++ {
		list[i], err = Convert(list[i], full)
	}
	if shown < n {
		return summary{n, list}, err
	}
	return list, err
}

// convertMap gives an object, or a list of entries if two keys are spelled alike, as 1 and "1" are.
func convertMap(m reflect.Value, full bool) (any, error) {
	object, entries := make(map[string]any, m.Len()), make([]entry, 0, m.Len())
	for key, value := range m.Seq2() {
		converted, err := Convert(value.Interface(), full)
		if err != nil {
			return nil, err
		}
		object[text(key.Interface())] = converted
		entries = append(entries, entry{key.Interface(), converted})
	}
	if len(object) == len(entries) {
		return object, nil
	}
	sortEntries(entries)
	for i := range entries {
		entries[i].Key, _ = Convert(entries[i].Key, full) // a key is no list, so this can't fail
	}
	return entries, nil
}
