package chaos_test

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// now is the same in every process, unlike package time's monotonic readings.
func now() time.Duration {
	var ts unix.Timespec
	must(unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts))
	return time.Duration(ts.Nano())
}

// must ends a process that can't go on. Its output makes the checker complain.
func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// A journal is one process's log. Nothing is buffered, so kill -9 loses nothing that was logged.
type journal struct {
	proc  string
	file  *os.File
	calls atomic.Int64
}

func openJournal(dir, proc string) *journal {
	file, err := os.OpenFile(filepath.Join(dir, proc+".log"), os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o644)
	must(err)
	return &journal{proc: proc, file: file}
}

func (j *journal) log(e event) {
	if e.At = now(); e.Proc == "" {
		e.Proc = j.proc
	}
	_, err := j.file.WriteString(e.String() + "\n")
	must(err)
}

// Write takes the library's log.
func (j *journal) Write(line []byte) (int, error) {
	j.log(event{Kind: warning, Text: string(line)})
	return len(line), nil
}

// call runs f with a deadline. Its error has to be the context's, or one of those expected.
func (j *journal) call(
	ctx context.Context, what string, limit time.Duration, f func(context.Context) error, expected ...error,
) error {
	n := j.calls.Add(1)
	j.log(event{Kind: begin, What: what, N: n, Limit: limit})
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := f(ctx)
	if err == nil {
		j.log(event{Kind: end, N: n})
		return nil
	}
	j.log(event{Kind: end, N: n, Text: err.Error()})
	expected = append(expected, context.DeadlineExceeded, context.Canceled)
	if !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
		j.log(event{Kind: surprise, What: what, Text: err.Error()})
		pause(ctx, limit) // or a lasting error would flood the log
	}
	return err
}

// pause reports whether ctx outlasted d.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
