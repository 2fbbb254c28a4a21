package obj

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxStatement = 1 << 20 // bytes

var errTooLong = errors.New("statement is longer than 1 MiB: is this an OBJ file?")

// statements splits text into statements, whatever its byte-order mark and
// line ends. It drops comments and joins lines that end in a backslash.
type statements struct {
	lines *bufio.Scanner
	read  int // lines so far

	line   int // where the current statement starts
	fields []string
	err    error
}

func newStatements(r io.Reader) *statements {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxStatement)
	lines.Split(splitLines)
	return &statements{lines: lines}
}

// next moves to the next statement. At the end it returns false, and sets err
// if the end came early.
func (s *statements) next() bool {
	s.fields, s.line = s.fields[:0], s.read+1
	size := 0
	for s.lines.Scan() {
		s.read++
		// Files that were joined have a mark inside, and DOS ends one with ^Z.
		text := strings.Trim(s.lines.Text(), "\ufeff\x1a")
		if strings.ContainsRune(text, 0) {
			s.err = errors.New("binary data: the file is damaged, or not OBJ text")
			return false
		}
		text, _, _ = strings.Cut(text, "#")
		text, continued := strings.CutSuffix(strings.TrimSpace(text), `\`)
		if size += len(text); size > maxStatement {
			s.err = errTooLong
			return false
		}
		s.fields = append(s.fields, strings.Fields(text)...)
		switch {
		case len(s.fields) == 0:
			s.line = s.read + 1
		case !continued:
			return true
		}
	}
	switch s.err = s.lines.Err(); {
	case errors.Is(s.err, bufio.ErrTooLong):
		s.err = errTooLong
	case s.err == nil && len(s.fields) > 0:
		s.err = errors.New("the file ends after a backslash: is it cut short?")
	}
	return false
}

// splitLines is bufio.ScanLines, but a lone CR ends a line too.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	i := bytes.IndexAny(data, "\r\n")
	switch {
	case i < 0:
		return bufio.ScanLines(data, atEOF)
	case bytes.HasPrefix(data[i:], []byte("\r\n")):
		return i + 2, data[:i], nil
	case data[i] == '\r' && i+1 == len(data) && !atEOF:
		return 0, nil, nil // an LF may follow
	}
	return i + 1, data[:i], nil
}
