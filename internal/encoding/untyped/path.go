package untyped

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/collage/collage/internal/encoding/codec"
)

// A step is a key or an index in a path.
type step struct {
	name   string
	quoted bool
	above  string // the path that leads to it, for errors
}

// split cuts a path at its dots, except inside Go's double quotes.
func split(path string) (steps []step, err error) {
	for rest, more := path, path != ""; more; {
		s := step{above: strings.TrimSuffix(path[:len(path)-len(rest)], ".")}
		spelled, _, _ := strings.Cut(rest, ".")
		if s.name, s.quoted = spelled, strings.HasPrefix(rest, `"`); s.quoted {
			spelled, _ = strconv.QuotedPrefix(rest)
			s.name, _ = strconv.Unquote(spelled)
		}
		if rest, more = strings.CutPrefix(rest[len(spelled):], "."); spelled == "" || !more && rest != "" {
			return nil, fmt.Errorf("%w: %.200q has an empty step, or bad quotes", ErrPath, path)
		}
		steps = append(steps, s)
	}
	return steps, nil
}

func (s step) String() string {
	if s.quoted {
		return strconv.Quote(s.name)
	}
	return s.name
}

// integer returns the step as an `any` holds a whole number.
func (s step) integer() (any, bool) {
	if s.quoted {
		return nil, false
	}
	if i, err := strconv.ParseInt(s.name, 10, 64); err == nil {
		return i, strconv.FormatInt(i, 10) == s.name
	}
	u, err := strconv.ParseUint(s.name, 10, 64)
	return u, err == nil && s.name[0] != '0'
}

func (s step) index(length int) (int, error) {
	i, err := strconv.Atoi(s.name)
	if err != nil || i < 0 || i >= length {
		return 0, s.missing(fmt.Sprintf("has %d items, counted from 0, and", length))
	}
	return i, nil
}

func (s step) missing(has string) error {
	return fmt.Errorf("%w: %s %s no %.200q", ErrMissing, describe(s.above), has, s.name)
}

func describe(path string) string {
	if path == "" {
		return "the value"
	}
	return fmt.Sprintf("%.200s", path)
}

// stepOf spells a key for a path. A string among keys of other kinds is always quoted.
func stepOf(key any, mixed bool) string {
	name, isString := key.(string)
	s := step{name: name}
	if !isString {
		s.name = codec.SpellKey(key)
	} else if _, number := s.integer(); number || mixed || strings.HasPrefix(name, "#") {
		s.quoted = true
	}
	odd := func(r rune) bool { return r == '.' || r == '"' || r == utf8.RuneError || !unicode.IsPrint(r) }
	s.quoted = s.quoted || s.name == "" || strings.ContainsFunc(s.name, odd)
	return s.String()
}
