// Package testlog records what a node logs above Debug, for tests to wait for and count.
package testlog

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
)

// A Log holds lines in slog's text format. The zero value is ready.
type Log struct {
	mu    sync.Mutex
	lines []string
	grown chan struct{}
}

// Logger writes to l.
func (l *Log) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, strings.TrimSpace(string(line)))
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
	return len(line), nil
}

// Lines lists the lines so far that contain text.
func (l *Log) Lines(text string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.lines), func(line string) bool { return !strings.Contains(line, text) })
}

// Await returns the first line that contains text, or "" once ctx has ended.
func (l *Log) Await(ctx context.Context, text string) string {
	for {
		l.mu.Lock()
		if l.grown == nil {
			l.grown = make(chan struct{})
		}
		grown := l.grown
		l.mu.Unlock()
		if lines := l.Lines(text); len(lines) > 0 {
			return lines[0]
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return ""
		}
	}
}
