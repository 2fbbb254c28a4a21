package main

import (
	"fmt"
	"image"
	"image/draw"
	"io"
	"maps"
	"slices"
	"sync"
	"time"
)

// progressEvery is the least time between two lines about an unfinished frame.
const progressEvery = 500 * time.Millisecond

// film joins the workers' pixels into a picture, and counts who drew what.
type film struct {
	out    io.Writer
	frames int

	mu           sync.Mutex
	picture      *image.RGBA
	frame, tiles int
	missing      map[image.Rectangle]bool
	began, shown time.Time
	drawn        map[string]int // by worker
	redelivered  int
}

func newFilm(out io.Writer, size image.Point, frames int) *film {
	return &film{out: out, frames: frames, picture: image.NewRGBA(image.Rectangle{Max: size}), drawn: map[string]int{}}
}

func (f *film) begin(frame int, tiles []Tile) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.frame, f.tiles, f.missing = frame, len(tiles), map[image.Rectangle]bool{}
	for _, t := range tiles {
		f.missing[t.Part] = true
	}
	f.began = time.Now()
	f.shown = f.began
	clear(f.picture.Pix)
}

func (f *film) add(worker string, p Pixels) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	// A worker that is lost between its pixels and its Done makes them come twice.
	if p.Frame != f.frame || !f.missing[p.Part] {
		return nil
	}
	stride := 4 * p.Part.Dx()
	if want := stride * p.Part.Dy(); len(p.RGBA) != want {
		return fmt.Errorf("tile %v has %d bytes, want %d", p.Part, len(p.RGBA), want)
	}
	draw.Draw(f.picture, p.Part, &image.RGBA{Pix: p.RGBA, Stride: stride, Rect: p.Part}, p.Part.Min, draw.Src)
	delete(f.missing, p.Part)
	f.drawn[worker]++
	if p.Attempt > 1 {
		f.redelivered++
		fmt.Fprintf(f.out, "tile %v of frame %d was redelivered to %q\n", p.Part, p.Frame, worker)
	}
	if len(f.missing) > 0 && time.Since(f.shown) >= progressEvery {
		f.showProgress()
	}
	return nil
}

func (f *film) end() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.missing) > 0 {
		return fmt.Errorf("frame %d: %d tiles are done, but their pixels did not come", f.frame, len(f.missing))
	}
	f.showProgress()
	return nil
}

// showProgress needs mu.
func (f *film) showProgress() {
	f.shown = time.Now()
	fmt.Fprintf(f.out, "frame %d of %d  %4d of %d tiles  %5.2f s\n",
		f.frame, f.frames, f.tiles-len(f.missing), f.tiles, f.shown.Sub(f.began).Seconds())
}

func (f *film) showSummary() {
	f.mu.Lock()
	defer f.mu.Unlock()
	total := 0
	for _, worker := range slices.Sorted(maps.Keys(f.drawn)) {
		fmt.Fprintf(f.out, "%q drew %d tiles\n", worker, f.drawn[worker])
		total += f.drawn[worker]
	}
	fmt.Fprintf(f.out, "%d tiles in all, %d redelivered\n", total, f.redelivered)
}
