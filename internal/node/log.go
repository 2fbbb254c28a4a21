package node

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// maxLogLines is how far a log handler may fall behind.
const maxLogLines = 1024

// A logQueue runs the application's log handler on a goroutine of its own. A node logs while it reads its
// links, and a handler that waits, for a full pipe or for the node itself, must not stop that.
type logQueue struct {
	mu      sync.Mutex
	lines   []logLine
	dropped int
	idle    chan struct{} // set while a goroutine writes, and closed when it has written all
}

type logLine struct {
	to     slog.Handler
	record slog.Record
}

func (q *logQueue) logger(to *slog.Logger) *slog.Logger {
	return slog.New(queuedHandler{to.Handler(), q})
}

type queuedHandler struct {
	to    slog.Handler
	queue *logQueue
}

// Enabled leaves the question to the queue's goroutine, as the answer too is the application's code.
func (queuedHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h queuedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return queuedHandler{h.to.WithAttrs(attrs), h.queue}
}

func (h queuedHandler) WithGroup(name string) slog.Handler {
	return queuedHandler{h.to.WithGroup(name), h.queue}
}

func (h queuedHandler) Handle(_ context.Context, r slog.Record) error {
	q := h.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case r.Level < slog.LevelInfo && len(q.lines) >= maxLogLines/2: // leaves room for warnings
	case len(q.lines) >= maxLogLines:
		q.dropped++
	default:
		q.lines = append(q.lines, logLine{h.to, r.Clone()})
	}
	if q.idle == nil {
		q.idle = make(chan struct{})
		go q.write()
	}
	return nil
}

func (q *logQueue) write() {
	for lines := q.take(); lines != nil; lines = q.take() {
		for _, l := range lines {
			if ctx := context.Background(); l.to.Enabled(ctx, l.record.Level) {
				_ = l.to.Handle(ctx, l.record) // as a slog.Logger does
			}
		}
	}
}

func (q *logQueue) take() []logLine {
	q.mu.Lock()
	defer q.mu.Unlock()
	lines := q.lines
	if q.dropped > 0 {
		r := slog.NewRecord(time.Now(), slog.LevelWarn, "the log handler is too slow", 0)
		r.Add("dropped", q.dropped)
		lines = append(lines, logLine{lines[len(lines)-1].to, r})
	}
	if q.lines, q.dropped = nil, 0; lines == nil {
		close(q.idle)
		q.idle = nil
	}
	return lines
}

// flush waits for the lines so far to be written, for at most d.
func (q *logQueue) flush(d time.Duration) {
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(d):
		}
	}
}
