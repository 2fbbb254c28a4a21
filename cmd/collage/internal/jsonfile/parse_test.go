package jsonfile

import (
	"math"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func TestEncodingsAreReadAlike(t *testing.T) {
	const text = "{\r\n\"n\": [9007199254740993, 18446744073709551615, -1, 0.5, 9007199254740993.0],\r\n\"s\": \"é𝄞\", \"z\": null}\r\n"
	want := map[string]any{"n": []any{int64(1<<53 + 1), uint64(math.MaxUint64), int64(-1), 0.5, int64(1<<53 + 1)}, "s": "é𝄞", "z": nil}
	for _, e := range []encoding.Encoding{
		unicode.UTF8,
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
	} {
		for _, mark := range []string{"", "\ufeff"} {
			file, err := e.NewEncoder().Bytes([]byte(mark + text))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := Parse(file); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%v with mark %q: %v, %v", e, mark, got, err)
			}
		}
	}
}

func TestFaultsHaveAPlace(t *testing.T) {
	for file, want := range map[string]string{
		"":                          "line 1, column 1: the file ends",
		"{\r\n\"a\": [1,":           "line 2, column 9: the file ends",
		"\ufeff{\"é\": x}":          "line 1, column 7: invalid character 'x'",
		"{\r\n  \"a\": 1,\r\n}":     "line 3, column 1: invalid character '}' looking for beginning of object key string (remove the comma",
		"{“a”: 1}":                  "line 1, column 2: invalid character '“'",
		"1\n2":                      "line 2, column 1: invalid character '2'",
		"[\"\xe9\"]":                "line 1, column 3: byte 0xe9 is not UTF-8",
		`{"a": 1, "a": 2}`:          `line 1, column 10: the key "a" comes twice`,
		`[1, 18446744073709551616]`: "line 1, column 5: 18446744073709551616 does not fit",
		`{"a": 1e999}`:              "line 1, column 7: 1e999 does not fit",
		strings.Repeat("[", 200) + strings.Repeat("]", 200): "line 1, column 129: nested",
	} {
		if _, err := Parse([]byte(file)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}
