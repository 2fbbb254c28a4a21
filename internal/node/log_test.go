package node

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/internal/testutil/testlog"
)

type stuckHandler struct {
	slog.Handler
	reached, free chan struct{}
}

func (h stuckHandler) Enabled(ctx context.Context, level slog.Level) bool {
	select {
	case h.reached <- struct{}{}:
	default:
	}
	<-h.free
	return h.Handler.Enabled(ctx, level)
}

func TestAStuckLogHandlerLosesLinesAndSaysSo(t *testing.T) {
	var log testlog.Log
	var q logQueue
	stuck := stuckHandler{log.Logger().Handler(), make(chan struct{}, 1), make(chan struct{})}
	logger := q.logger(slog.New(stuck))
	logger.Debug("unwanted")
	<-stuck.reached
	for i := range maxLogLines + 7 {
		logger.Warn("line", "number", i)
	}
	close(stuck.free)
	q.flush(time.Minute)
	lines := log.Lines("")
	if len(lines) != maxLogLines+1 || !strings.HasSuffix(lines[0], "number=0") || !strings.HasSuffix(lines[maxLogLines], "dropped=7") {
		t.Errorf("%d lines, from %q to %q", len(lines), lines[0], lines[len(lines)-1])
	}
}
