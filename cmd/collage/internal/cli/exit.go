package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/collage/collage/object"
)

// The exit codes.
const (
	OK          = 0
	Failed      = 1
	BadUsage    = 2
	NotFound    = 3
	TimedOut    = 4
	Interrupted = 130
)

const exitCodes = `Exit codes: 0 done, 1 failed, 2 bad usage, 3 no such name, 4 timed out, 130 interrupted.`

// An ExitError ends the program with a code of its own. Without Err it prints nothing.
type ExitError struct {
	Code int
	Err  error
}

func (e *ExitError) Error() string { return fmt.Sprint(e.Err) }
func (e *ExitError) Unwrap() error { return e.Err }

// Usage is an error in the command line.
func Usage(format string, args ...any) error {
	return &ExitError{BadUsage, fmt.Errorf(format, args...)}
}

func (a *App) report(ctx context.Context, err error) int {
	code := Failed
	exit, chosen := errors.AsType[*ExitError](err)
	switch {
	case err == nil:
		return OK
	case chosen && exit.Err == nil:
		return exit.Code
	case chosen:
		code = exit.Code
	case ctx.Err() != nil:
		return Interrupted
	case errors.Is(err, object.ErrNotFound):
		code = NotFound
	case errors.Is(err, context.DeadlineExceeded):
		code = TimedOut
	}
	lines := strings.Split(err.Error(), "\n")
	for i := range lines {
		lines[i] = Safe(Reword(lines[i]))
	}
	fmt.Fprintln(a.Err, "collage:", strings.Join(lines, "\n  "))
	return code
}
