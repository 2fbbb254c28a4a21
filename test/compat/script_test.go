package compat

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A script is files of testdata, whose notation link.txt explains.
type script struct {
	t      *testing.T
	parts  map[string][]line
	values map[string][]string // the words of each "=" line
	bound  map[string][]byte
	newer  bool
}

type line struct {
	text  string
	sent  bool // by the client
	lane  lane
	kind  uint16
	words []string
}

var (
	comment      = regexp.MustCompile(`#.*`)
	continuation = regexp.MustCompile(`\n[ \t]+`)
)

func (s *script) load(file string) (parts []string) {
	data, err := os.ReadFile("testdata/" + file)
	check(s.t, err)
	var part string
	for text := range strings.Lines(continuation.ReplaceAllString(comment.ReplaceAllString(string(data), ""), " ")) {
		switch w := strings.Fields(text); {
		case len(w) == 0:
		case w[0] == "==":
			part = strings.Join(w[1:], " ")
			parts, s.parts[part] = append(parts, part), nil
		case w[0] == "=":
			s.values[w[1]] = w[2:]
		default:
			kind, err := strconv.ParseUint(w[2], 16, 16)
			check(s.t, err)
			way := lane(slices.Index([]string{"control", "bulk", "blocks", "packed", "group"}, w[1]))
			s.parts[part] = append(s.parts[part], line{strings.Join(w, " "), w[0] == ">", way, uint16(kind), w[3:]})
		}
	}
	return parts
}

func (s *script) bytes(words ...string) (b []byte) {
	for _, w := range words {
		switch w[0] {
		case '"':
			b = append(b, strings.Trim(w, `"`)...)
		case '$':
			if s.bound[w[1:]] == nil {
				s.t.Fatalf("%s is not bound", w)
			}
			b = append(b, s.bound[w[1:]]...)
		case '@':
			b = append(b, s.bytes(s.values[w[1:]]...)...)
		case '~':
			value := s.bytes(s.values[w[1:]]...)
			if s.newer {
				value = pack(s.t, withUnknownFields(unpack[any](s.t, value)))
			}
			b = append(b, value...)
		case '+':
			if s.newer {
				b = append(b, s.bytes(w[1:])...)
			}
		case '.':
		default:
			digits, times, _ := strings.Cut(w, "*")
			one, err := hex.DecodeString(digits)
			check(s.t, err)
			count, _ := strconv.Atoi(times)
			b = append(b, bytes.Repeat(one, max(count, 1))...)
		}
	}
	return b
}

func (l line) endsInRest() bool { return slices.Contains(l.words, "...") }

// fits reports whether data begins with the line's fields, and binds its names.
func (s *script) fits(l line, data []byte) bool {
	for _, w := range l.words {
		name, form, masked := strings.Cut(w, "?")
		switch {
		case w[0] == '~':
			return covers(unpack[any](s.t, data), unpack[any](s.t, s.bytes(s.values[w[1:]]...)))
		case masked:
			v, size := binary.Uvarint(data)
			switch form {
			case "id":
				size = len(id{})
			case "text":
				size += int(v)
			}
			if size <= 0 || size > len(data) {
				return false
			}
			s.bound[name], data = data[:size], data[size:]
		default:
			var ok bool
			if data, ok = bytes.CutPrefix(data, s.bytes(w)); !ok {
				return false
			}
		}
	}
	return len(data) == 0 || !l.endsInRest()
}

// covers reports whether got has each field of the recorded value, with the same sort of content.
func covers(got, recorded any) bool {
	switch recorded := recorded.(type) {
	case nil:
		return true
	case map[string]any:
		m, ok := got.(map[string]any)
		for name, v := range recorded {
			field, has := m[name]
			ok = ok && has && covers(field, v)
		}
		return ok
	case []any:
		list, ok := got.([]any)
		if got == nil {
			return true // an empty list, such as that of a node's groups
		}
		return ok && slices.ContainsFunc(list, func(item any) bool { return covers(item, recorded[0]) })
	}
	whole := func(v any) bool { return reflect.ValueOf(v).CanInt() || reflect.ValueOf(v).CanUint() }
	return whole(got) && whole(recorded) || reflect.TypeOf(got) == reflect.TypeOf(recorded)
}

func withUnknownFields(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for name, field := range v {
			if name != "Labels" { // the one map that is no struct
				withUnknownFields(field)
			}
		}
		v["Future"] = map[string]any{"List": []any{1, "two", 3.0}}
	case []any:
		for _, item := range v {
			withUnknownFields(item)
		}
	}
	return v
}
