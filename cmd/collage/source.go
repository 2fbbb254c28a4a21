package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/cmd/collage/internal/jsonfile"
	"github.com/collage/collage/cmd/collage/internal/plain"
	"github.com/collage/collage/internal/encoding/recfile"
	"github.com/collage/collage/object"
)

const servePoll = 100 * time.Millisecond

// A source is what serve publishes.
type source struct {
	value   any
	graph   []byte      // a saved one, which only its encoding keeps exact
	updates chan update // nil if there will be none
}

// An update is a later value, or a remark on the source.
type update struct {
	value any
	fault error
	note  string
}

func openSource(ctx context.Context, path string) (*source, error) {
	if info, err := os.Stat(path); path != "-" && (err != nil || !info.Mode().IsRegular()) {
		return followFile(ctx, &jsonfile.File{Path: path}) // it says why not
	}
	file, err := cli.Open(path)
	if err != nil {
		return nil, err
	}
	in := bufio.NewReader(file)
	if path == "-" {
		in, path = bufio.NewReader(cli.Interruptible(ctx, file)), "standard input"
	} else {
		defer file.Close()
	}
	var s *source
	switch first, _ := in.Peek(1); {
	case len(first) > 0 && first[0] == recfile.Magic[0]:
		s, err = loadSaved(in)
	case file == os.Stdin:
		s, err = followStream(ctx, jsonfile.NewStream(in))
	default:
		return followFile(ctx, &jsonfile.File{Path: path})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func loadSaved(in io.Reader) (*source, error) {
	var s source
	var read bytes.Buffer
	err := object.Load(io.TeeReader(in, &read), &s.value)
	if plain.IsGraph(s.value) {
		s = source{graph: read.Bytes()}
	}
	return &s, errors.Unwrap(err) // without Go's type
}

func (s *source) send(ctx context.Context, u update) {
	select {
	case s.updates <- u:
	case <-ctx.Done():
	}
}

func followStream(ctx context.Context, values *jsonfile.Stream) (*source, error) {
	first, err := values.Next()
	if errors.Is(err, io.EOF) {
		return nil, errors.New("it ends before a JSON value")
	} else if err != nil {
		return nil, err
	}
	s := &source{value: first, updates: make(chan update)}
	go func() {
		for ctx.Err() == nil {
			value, err := values.Next()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					s.send(ctx, update{fault: fmt.Errorf("standard input is read no further: %w", err)})
				}
				return
			}
			s.send(ctx, update{value: value})
		}
	}()
	return s, nil
}

func followFile(ctx context.Context, file *jsonfile.File) (*source, error) {
	first, _, err := file.Read()
	if err != nil {
		return nil, err
	}
	s := &source{value: first, updates: make(chan update)}
	go func() {
		var seen, told string // the fault at the last look, and the last that was reported
		for tick := time.Tick(servePoll); ctx.Err() == nil; <-tick {
			value, fresh, err := file.Read()
			if err != nil {
				// A fault that lasts for one look is an editor in the middle of saving.
				if err.Error() == seen && seen != told {
					told = seen
					s.send(ctx, update{fault: err})
				}
				seen = err.Error()
				continue
			}
			if told != "" {
				s.send(ctx, update{note: file.Path + " is good again"})
			}
			if seen, told = "", ""; fresh {
				s.send(ctx, update{value: value})
			}
		}
	}()
	return s, nil
}
