package top

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/internal/health"
)

// These switch to the other screen, without a cursor and without wrapping, and back.
const (
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
)

var errQuit = errors.New("quit")

// IsTerminal reports whether Live can draw on out.
func IsTerminal(out io.Writer) bool {
	return out == io.Writer(os.Stdout) && term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb" && enableEscapes()
}

// Live redraws standard output until q, Ctrl-C or the end of ctx, and leaves the terminal as it was.
func Live(ctx context.Context, observer *health.Observer, interval time.Duration) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if state, err := term.MakeRaw(int(os.Stdin.Fd())); err == nil {
		defer func() { _ = term.Restore(int(os.Stdin.Fd()), state) }()
		go readKeys(stop)
	}
	_, _ = os.Stdout.WriteString(enterScreen)
	defer func() { _, _ = os.Stdout.WriteString(leaveScreen) }()

	snapshots := make(chan health.Snapshot)
	go func() {
		for s := range observer.Watch(ctx, interval) {
			select {
			case snapshots <- s:
			case <-ctx.Done():
			}
		}
	}()
	// Polling notices a new size on every system, also those without SIGWINCH.
	poll := time.NewTicker(200 * time.Millisecond)
	defer poll.Stop()
	s := health.Snapshot{Time: time.Now(), Verdict: health.Verdict{Text: "Asking the nodes…"}}
	var shown [2]int
	for fresh := true; ; {
		columns, height, err := term.GetSize(int(os.Stdout.Fd()))
		if err != nil || columns < 1 || height < 1 {
			columns, height = 80, 24
		}
		if size := [2]int{columns, height}; fresh || size != shown {
			if _, err := os.Stdout.WriteString(paint(layOut(s, columns, height), os.Getenv("NO_COLOR") == "")); err != nil {
				return err
			}
			shown, fresh = size, false
		}
		select {
		case s = <-snapshots:
			fresh = true
		case <-poll.C:
		case <-ctx.Done():
			if err := context.Cause(ctx); !errors.Is(err, errQuit) {
				return err
			}
			return nil
		}
	}
}

// readKeys is needed since a raw terminal sends Ctrl-C as a byte.
func readKeys(stop context.CancelCauseFunc) {
	for key := []byte{0}; ; {
		if _, err := os.Stdin.Read(key); err != nil {
			return
		}
		switch key[0] {
		case 'q':
			stop(errQuit)
		case 'C' & 0x1f:
			stop(&cli.ExitError{Code: cli.Interrupted})
		}
	}
}

// paint overwrites the screen line by line, which does not flicker as clearing it would.
func paint(lines []line, colour bool) string {
	painted := make([]string, len(lines))
	for i, l := range lines {
		if l.style != "" && !colour {
			l.style = bold
		}
		erase := "\x1b[K"
		if i == len(lines)-1 {
			erase = "\x1b[J"
		}
		painted[i] = erase + "\x1b[" + l.style + "m" + l.text + "\x1b[m"
	}
	return "\x1b[H" + strings.Join(painted, "\r\n")
}
