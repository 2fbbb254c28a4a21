package jsonfile

import (
	"bytes"
	"fmt"
	"os"
	"time"
)

const (
	maxSize = 256 << 20
	// grain is the coarsest step of a file's time. A second write within it may leave no trace.
	grain = 2 * time.Second
)

// A File is followed by its path, so it may be replaced. Polling also works on network file systems.
type File struct {
	Path string

	info  os.FileInfo
	since time.Time // when info was first seen
	text  []byte
	value any
	err   error
}

// Read returns the file's present value or fault, and whether it was parsed anew.
func (f *File) Read() (value any, fresh bool, err error) {
	info, err := os.Stat(f.Path)
	switch {
	case err != nil:
		return nil, false, err
	case !info.Mode().IsRegular():
		return nil, false, fmt.Errorf("%s is not a regular file", f.Path)
	case info.Size() > maxSize:
		return nil, false, fmt.Errorf("%s is larger than %d MiB", f.Path, maxSize>>20)
	}
	first := f.info == nil
	if first || !os.SameFile(info, f.info) || info.Size() != f.info.Size() || !info.ModTime().Equal(f.info.ModTime()) {
		f.since = time.Now()
	} else if time.Since(f.since) > grain {
		return f.value, false, f.err
	}
	text, err := os.ReadFile(f.Path)
	if err != nil {
		return nil, false, err
	}
	f.info = info
	if fresh = first || !bytes.Equal(text, f.text); fresh {
		f.text = text
		if f.value, f.err = Parse(text); f.err != nil {
			f.err = fmt.Errorf("%s: %w", f.Path, f.err)
		}
	}
	return f.value, fresh, f.err
}
