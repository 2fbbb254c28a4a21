package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/term"
)

// An Output is a file that the user has named, or standard output for "-".
type Output struct {
	io.Writer
	file     *os.File
	replaces string // the path that the file is renamed to by Keep
	made     bool   // and is removed by Close, unless it is kept
}

// Create leaves a file that exists as it is until Keep, and refuses it without force.
func (a *App) Create(path string, force bool) (*Output, error) {
	if path == "-" {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return nil, Usage("standard output is a terminal: name a file")
		}
		return &Output{Writer: a.Out}, nil
	}
	o := &Output{made: true}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		o.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	case err != nil:
	case !info.Mode().IsRegular(): // such as a pipe
		o.made = false
		o.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	case !force:
		err = fmt.Errorf("%s exists: choose another name, or give --force", path)
	default:
		if o.replaces, err = filepath.EvalSymlinks(path); err == nil {
			o.file, err = os.CreateTemp(filepath.Dir(o.replaces), ".collage-")
		}
		if err == nil {
			_ = o.file.Chmod(info.Mode()) // else it is private
		}
	}
	o.Writer = o.file
	return o, err
}

// Keep gives the file its name. More may be written.
func (o *Output) Keep() (err error) {
	if o.replaces != "" {
		err = os.Rename(o.file.Name(), o.replaces)
	}
	o.made = o.made && err != nil
	return err
}

// Close may be repeated.
func (o *Output) Close() error {
	file := o.file
	if o.file = nil; file == nil {
		return nil
	}
	_ = file.Sync() // a pipe can't
	err := file.Close()
	if o.made {
		_ = os.Remove(file.Name())
	}
	return err
}

// Open opens a file, or standard input for "-".
func Open(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	return os.Open(path)
}

// Interruptible returns a reader whose calls end with ctx, as those on a terminal or a pipe would not.
func Interruptible(ctx context.Context, from io.Reader) io.Reader {
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { _ = w.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(w, from)
		_ = w.CloseWithError(err)
	}()
	return r
}
