package plain

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/encoding/untyped"
)

// Set returns v with the part that Pick would give replaced, and changes v's maps and lists in place.
// With add, the path's last key may be new.
func Set(v any, path string, to any, add bool) (any, error) {
	if name, value, ok := untyped.Untag(v); ok && (path != "" || to != nil) { // it keeps its registered type
		tagged := v.(map[any]any)
		inner, err := Set(value, path, to, add)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for key := range maps.Keys(tagged) {
			tagged[key] = inner
		}
		return v, nil
	}
	if path == "" {
		return like(v, to), nil
	}
	step, part, err := descend(v, path)
	if _, isList := length(v); err != nil && add && !isList && (v == nil || reflect.ValueOf(v).Kind() == reflect.Map) {
		return putEntry(v, path, to), nil
	} else if err != nil {
		return nil, err
	}
	if part, err = Set(part, strings.TrimPrefix(path[len(step):], "."), to, add); err != nil {
		return nil, fmt.Errorf("%s: %w", step, err)
	}
	if n, ok := length(v); ok {
		i, _ := strconv.Atoi(step)
		return putItem(v, n, i, part)
	}
	return putEntry(v, step, part), nil
}

// like reads text as get has spelled the old value.
func like(old, to any) any {
	word, _ := to.(string)
	switch old.(type) {
	case []byte:
		if b, err := hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(word, "0x"), "-", "")); err == nil && word != "" {
			return b
		}
	case time.Time:
		if t, err := time.Parse(time.RFC3339Nano, word); err == nil {
			return t.UTC()
		}
	case float32, float64:
		if f, err := strconv.ParseFloat(word, 64); err == nil && slices.Contains([]string{"NaN", "+Inf", "-Inf"}, word) {
			return f
		}
	}
	return to
}

func putEntry(v any, step string, part any) any {
	name, quoted := unquote(step)
	switch m := v.(type) {
	case map[string]any:
		if _, hasQuotes := m[step]; hasQuotes {
			name = step
		}
		m[name] = part
		return m
	case map[any]any:
		var key any = name
		for other := range m {
			if spelled := text(other); spelled == name || spelled == step {
				key = other
				break
			}
			if n, err := strconv.ParseInt(name, 10, 64); err == nil && !quoted && reflect.ValueOf(other).CanInt() {
				key = n
			}
		}
		m[key] = part
		return m
	}
	return map[string]any{name: part}
}

// putItem expands a list of packed structs, which then travels whole.
func putItem(v any, n, i int, item any) (any, error) {
	list := reflect.ValueOf(v)
	if list.Kind() != reflect.Slice || list.Type().Elem().Kind() == reflect.Interface {
		all, err := items(v, 0, n)
		if err == nil {
			all[i] = item
		}
		return all, err
	}
	element := reflect.New(list.Type().Elem())
	if codec.Transcode(element.Interface(), &item) != nil || item == nil {
		return nil, errors.New("holds only values of type " + element.Elem().Type().String())
	}
	list.Index(i).Set(element.Elem())
	return v, nil
}

// Holds reports whether a part that Pick gave is what Set was given, as far as the master's type can hold it.
// A struct has its other fields too.
func Holds(got, want any) bool {
	if m, ok := got.(map[string]any); ok && m["$type"] != nil && m["$value"] != nil {
		got = m["$value"]
	}
	if n, ok := length(got); ok && reflect.TypeOf(want) == reflect.TypeFor[[]any]() {
		list, err := items(got, 0, n)
		return err == nil && slices.EqualFunc(list, want.([]any), Holds)
	}
	switch want := like(got, want).(type) {
	case nil:
		return isZero(got)
	case map[string]any:
		fields := map[string]any{}
		if m := reflect.ValueOf(got); m.Kind() == reflect.Map {
			for key, value := range m.Seq2() {
				fields[text(key.Interface())] = value.Interface()
			}
		} else {
			return false
		}
		delete(fields, "$type")
		for name, value := range fields {
			if !Holds(value, want[name]) {
				return false
			}
		}
		return !slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(name string) bool { return fields[name] == nil && !isZero(want[name]) })
	case int64, uint64, float64:
		return number(got, got) != "" && number(got, got) == number(want, got)
	default:
		return reflect.TypeOf(got) == reflect.TypeOf(want) && text(got) == text(want)
	}
}

func isZero(v any) bool {
	if t, ok := v.(time.Time); ok {
		return t.IsZero()
	}
	var parts []any
	if n, ok := length(v); ok {
		parts, _ = items(v, 0, n)
	} else if m := reflect.ValueOf(v); m.Kind() == reflect.Map {
		for _, value := range m.Seq2() {
			parts = append(parts, value.Interface())
		}
	} else {
		return v == nil || m.IsZero()
	}
	return !slices.ContainsFunc(parts, func(part any) bool { return !isZero(part) })
}

// number spells v exactly, or rounded as a float32 if that is what as is. It is empty for what is no number.
func number(v, as any) string {
	if r := reflect.ValueOf(v); !r.CanInt() && !r.CanUint() && !r.CanFloat() {
		return ""
	}
	if _, narrow := as.(float32); narrow {
		f, _ := strconv.ParseFloat(fmt.Sprint(v), 64)
		return fmt.Sprint(float32(f))
	}
	if exact, ok := new(big.Rat).SetString(fmt.Sprint(v)); ok {
		return exact.String()
	}
	return fmt.Sprint(v)
}

// IsSpelled reports whether a word is how get spells a value of old's kind that JSON has no type for.
func IsSpelled(old any, word string) bool {
	_, still := like(old, word).(string)
	return !still
}
