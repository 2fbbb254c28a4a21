// Package jsonfile reads JSON as editors save it, and notices when a file changes.
package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/collage/collage/internal/encoding/codec"
)

// Parse reads one JSON value. Integers stay exact, as int64 or uint64.
// An error begins with the line and the column.
func Parse(file []byte) (any, error) {
	text, err := ToUTF8(file)
	if err != nil {
		return nil, err
	}
	p := parser{text, json.NewDecoder(bytes.NewReader(text))}
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size == 1 {
			return nil, p.errorAt(i, "byte 0x%02x is not UTF-8; save the file as UTF-8", text[i])
		}
		i += size
	}
	// A first pass, since the tokens' errors have no exact place.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		if strings.Contains(syntax.Error(), "unexpected end") {
			return nil, p.errorAt(len(text), "the file ends before a whole JSON value")
		}
		at := max(int(syntax.Offset)-1, 0)
		if r, _ := utf8.DecodeRune(text[at:]); r >= utf8.RuneSelf { // json would name its first byte
			return nil, p.errorAt(at, "invalid character %q", r)
		}
		return nil, p.errorAt(at, "%v%s", syntax, hint(text[:at], text[at:]))
	}
	p.tokens.UseNumber()
	return p.value(0)
}

// hint names what people often write and JSON lacks.
func hint(before, rest []byte) string {
	starts := func(prefix string) bool { return bytes.HasPrefix(rest, []byte(prefix)) }
	switch {
	case starts("/"), starts("#"):
		return " (JSON has no comments)"
	case starts("NaN"), starts("Inf"):
		return " (JSON has no NaN or infinity)"
	case (starts("}") || starts("]")) && bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")):
		return " (remove the comma before it)"
	}
	return ""
}

// ToUTF8 goes by a byte-order mark, or else by the zeros around the first character, which is ASCII.
func ToUTF8(file []byte) (text []byte, err error) {
	var from encoding.Encoding
	switch head := string(file[:min(len(file), 4)]); {
	case head == "\xff\xfe\x00\x00", len(head) == 4 && head[1:] == "\x00\x00\x00":
		from = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case strings.HasPrefix(head, "\x00\x00"):
		from = utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case strings.HasPrefix(head, "\xff\xfe"), len(head) > 1 && head[1] == 0:
		from = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case strings.HasPrefix(head, "\xfe\xff"), strings.HasPrefix(head, "\x00"):
		from = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	default:
		from = encoding.Nop
	}
	text, err = from.NewDecoder().Bytes(file)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

type parser struct {
	text   []byte
	tokens *json.Decoder
}

func (p parser) errorAt(offset int, format string, args ...any) error {
	before := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(p.text[:offset]))
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	return fmt.Errorf("line %d, column %d: %s", strings.Count(before, "\n")+1, column, fmt.Sprintf(format, args...))
}

// next returns a token and where it starts.
func (p parser) next() (json.Token, int, error) {
	at := len(p.text) - len(bytes.TrimLeft(p.text[p.tokens.InputOffset():], " \t\r\n,:"))
	token, err := p.tokens.Token()
	return token, at, err
}

func (p parser) value(depth int) (any, error) {
	token, at, err := p.next()
	switch token := token.(type) {
	case json.Number:
		return p.number(string(token), at)
	case json.Delim:
		if depth >= codec.MaxDepth {
			return nil, p.errorAt(at, "nested more than %d deep", codec.MaxDepth)
		}
		if token == '[' {
			return p.array(depth + 1)
		}
		return p.object(depth + 1)
	}
	return token, err
}

func (p parser) number(digits string, at int) (any, error) {
	// A whole number with a point is an integer where a float could round it.
	if whole, fraction, _ := strings.Cut(digits, "."); len(whole) > 15 && strings.Trim(fraction, "0") == "" {
		if i, err := strconv.ParseInt(whole, 10, 64); err == nil {
			return i, nil
		} else if u, err := strconv.ParseUint(whole, 10, 64); err == nil {
			return u, nil
		}
	}
	if strings.ContainsAny(digits, ".eE") {
		if f, err := strconv.ParseFloat(digits, 64); err == nil {
			return f, nil
		}
	} else if i, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return i, nil
	} else if u, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return u, nil
	} else if f, err := strconv.ParseFloat(digits, 64); err == nil && strconv.FormatFloat(f, 'f', -1, 64) == digits {
		return f, nil // as many programs spell a float, and no digit is lost
	}
	return nil, p.errorAt(at, "%.40s does not fit 64 bits; put it in quotes to keep it exact", digits)
}

func (p parser) array(depth int) (any, error) {
	list := []any{}
	for p.tokens.More() {
		item, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	_, err := p.tokens.Token()
	return list, err
}

func (p parser) object(depth int) (any, error) {
	object := map[string]any{}
	for p.tokens.More() {
		token, at, err := p.next()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		if _, twice := object[key]; twice {
			return nil, p.errorAt(at, "the key %q comes twice", key)
		}
		if object[key], err = p.value(depth); err != nil {
			return nil, err
		}
	}
	_, err := p.tokens.Token()
	return object, err
}
