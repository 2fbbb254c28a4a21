package launch

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/collage/collage/internal/safetext"
)

const (
	maxLine = 16 << 10 // a longer one is split
	// After a process has ended, only one that left its group can write to its pipes.
	// These bound what that can cost.
	lateSilence = time.Second
	lateBytes   = 4 << 20
)

// A printer writes whole lines of many processes.
type printer struct{ mu sync.Mutex }

func (p *printer) print(w io.Writer, prefix, line string) {
	if w == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	_, _ = io.WriteString(w, prefix+line+"\n") // a job outlives its log
}

// eachLine calls f with each line of r, made harmless to a terminal.
func eachLine(r io.Reader, f func(string)) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 2*maxLine)
	lines.Split(splitLines)
	for lines.Scan() {
		f(harmless(lines.Bytes()))
	}
	_ = lines.Err() // no line is too long, and the process's end is reported by itself
}

func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	if len(data) <= maxLine || bytes.IndexByte(data[:maxLine+1], '\n') >= 0 {
		return bufio.ScanLines(data, atEOF)
	}
	cut := maxLine
	for cut > maxLine-utf8.UTFMax && !utf8.RuneStart(data[cut]) {
		cut--
	}
	return cut, data[:cut], nil
}

// harmless spells out all that is neither printable nor a tab.
func harmless(line []byte) string { return safetext.Escape(string(line), "\t") }

// A stream is the reading end of a process's output. Its limits start anew with each Read,
// so a slow terminal loses nothing.
type stream struct {
	pipe  *os.File
	ended atomic.Bool
	late  int
}

func (s *stream) Read(b []byte) (int, error) {
	if !s.ended.Load() {
		return s.pipe.Read(b)
	}
	if s.late > lateBytes {
		return 0, errors.New("too much output after the end")
	}
	s.end()
	n, err := s.pipe.Read(b)
	s.late += n
	return n, err
}

func (s *stream) end() {
	s.ended.Store(true)
	_ = s.pipe.SetReadDeadline(time.Now().Add(lateSilence)) // fails once the pipe is closed
}

// quietAfter keeps the loss of the processes that the launcher stops from burying the cause.
type quietAfter struct {
	slog.Handler
	running context.Context
}

func (q quietAfter) Enabled(ctx context.Context, level slog.Level) bool {
	return q.running.Err() == nil && q.Handler.Enabled(ctx, level)
}

func (q quietAfter) WithAttrs(attrs []slog.Attr) slog.Handler {
	return quietAfter{q.Handler.WithAttrs(attrs), q.running}
}
