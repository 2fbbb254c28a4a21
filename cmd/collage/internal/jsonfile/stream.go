package jsonfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Stream is JSON values one after another.
type Stream struct {
	limit  io.LimitedReader
	values *json.Decoder
	count  int
}

// NewStream heeds a byte-order mark.
func NewStream(r io.Reader) *Stream {
	s := &Stream{limit: io.LimitedReader{R: transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder()))}}
	s.values = json.NewDecoder(&s.limit)
	return s
}

// Next returns io.EOF after the last value. Nothing can be read after an error.
func (s *Stream) Next() (value any, err error) {
	var text json.RawMessage
	s.limit.N, s.count = maxSize, s.count+1
	switch err = s.values.Decode(&text); {
	case err == nil:
		value, err = Parse(text)
	case s.limit.N == 0:
		err = fmt.Errorf("it is larger than %d MiB", maxSize>>20)
	case errors.Is(err, io.EOF):
		return nil, io.EOF
	default:
		rest, _ := io.ReadAll(s.values.Buffered())
		if _, placed := Parse(rest); placed != nil {
			err = placed
		}
	}
	if err != nil {
		return nil, fmt.Errorf("value %d: %w", s.count, err)
	}
	return value, nil
}
