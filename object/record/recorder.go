// Package record writes the versions of objects to a file, and plays them back as their master.
// It needs no Go types, and a version costs about what it did on the wire.
//
//	recorder, err := record.Start(ctx, node, file, record.Config{Objects: []object.Ref{object.Named("frame")}})
//	err = recorder.Run(ctx)
//
//	player, err := record.Open(file, record.PlayConfig{})
//	err = player.Serve(node)
//	err = player.Play(ctx, 1)
package record

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/recfile"
	"github.com/collage/collage/object"
)

// flushTime keeps what a killed recorder loses well under a second.
const flushTime = 250 * time.Millisecond

// Config says what to record.
type Config struct {
	// Objects are recorded from the versions that these name. The first is the one whose versions are frames.
	Objects []object.Ref
	// Barrier is made anew by a [Player], which shows each frame on it. The zero value is none.
	Barrier Barrier
	// Follow makes the recording outlive restarts and failovers.
	Follow bool
}

// A Barrier describes the barrier on which the tiles swap, so that a [Player] can make it again.
type Barrier struct {
	Name   string
	Height int           // with the application
	Grace  time.Duration // zero unless it is elastic
}

// A Recorder writes the versions of objects to a file. It never holds a master up: if it falls more than
// Limits.Backlog behind, it goes on from a snapshot. It records an object.Packer by snapshots, and may then skip
// versions.
type Recorder struct {
	tracks []*track
	began  time.Time

	mu       sync.Mutex
	file     *recfile.Writer
	versions uint64
}

// Start maps the objects and writes their snapshots. The context bounds the start only. Call Run next.
func Start(ctx context.Context, n *co.Node, w io.Writer, cfg Config) (*Recorder, error) {
	if len(cfg.Objects) == 0 || len(cfg.Objects) > recfile.MaxObjects {
		return nil, fmt.Errorf("record: want 1 to %d objects", recfile.MaxObjects)
	}
	r := &Recorder{file: recfile.NewWriter(w)}
	if err := r.start(ctx, n, cfg); err != nil {
		r.closeTracks()
		return nil, fmt.Errorf("record: %w", err)
	}
	return r, nil
}

func (r *Recorder) start(ctx context.Context, n *co.Node, cfg Config) error {
	seen := map[object.ID]bool{}
	for i, ref := range cfg.Objects {
		t := &track{recorder: r, node: n, number: i, follow: cfg.Follow}
		r.tracks = append(r.tracks, t)
		if err := t.open(ctx, ref); err != nil {
			return err
		}
		if seen[t.replica.Ref().ID] {
			return fmt.Errorf("%v is named twice", ref)
		}
		seen[t.replica.Ref().ID] = true
	}
	r.began = time.Now()
	_ = r.file.Write(recfile.Record{Kind: recfile.Start, Began: r.began}) // Flush repeats any error
	if b := cfg.Barrier; b.Name != "" {
		_ = r.file.Write(recfile.Record{Kind: recfile.Barrier, Name: b.Name, Height: b.Height, Grace: b.Grace})
	}
	for _, t := range r.tracks {
		_ = t.writeHeld()
	}
	return r.file.Flush()
}

// Run records until ctx ends or, without Follow, all masters have gone. It then completes the file, and returns nil.
// After an error the file plays up to its last whole record.
func (r *Recorder) Run(ctx context.Context) error {
	defer r.closeTracks()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error)
	for _, t := range r.tracks {
		go func() { ended <- t.run(ctx) }()
	}
	ticker := time.NewTicker(flushTime)
	defer ticker.Stop()
	var failure error
	for running := len(r.tracks); running > 0; {
		select {
		case err := <-ended:
			running, failure = running-1, cmp.Or(failure, err)
		case <-ticker.C:
			r.mu.Lock()
			failure = cmp.Or(failure, r.file.Flush())
			r.mu.Unlock()
		}
		if failure != nil {
			stop()
		}
	}
	if err := cmp.Or(r.file.Finish(), failure); err != nil {
		return fmt.Errorf("record: %w", err)
	}
	return nil
}

// Versions returns how many versions have been recorded, of all objects together.
func (r *Recorder) Versions() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.versions
}

func (r *Recorder) write(record recfile.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.versions++
	record.Time = time.Since(r.began)
	return r.file.Write(record)
}

func (r *Recorder) closeTracks() {
	for _, t := range r.tracks {
		t.close()
	}
}

// Save writes one version of an object exactly as its master sends it, for [object.Load] or a [Player].
func Save(ctx context.Context, n *co.Node, w io.Writer, ref object.Ref) (object.Ref, error) {
	t := &track{recorder: &Recorder{file: recfile.NewWriter(w), began: time.Now()}, node: n}
	defer t.close()
	if err := t.open(ctx, ref, object.Latest()); err != nil {
		return ref, fmt.Errorf("save: %w", err)
	}
	if err := cmp.Or(t.writeHeld(), t.recorder.file.Finish()); err != nil {
		return ref, fmt.Errorf("save %v: %w", ref, err)
	}
	return t.replica.Ref(), nil
}
