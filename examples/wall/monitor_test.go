package main

import (
	"io"
	"slices"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/examples/internal/cli"
)

func TestMonitorMeasuresCompleteRounds(t *testing.T) {
	const ms = time.Millisecond
	m := newMonitor(Layout{cli.Size{X: 2, Y: 1}, cli.Size{X: 1, Y: 1}}, io.Discard)
	a, b, now := co.ID{1}, co.ID{2}, time.Now()

	// One report overtakes the application's own release.
	m.reported(a, Report{Tile: 0, Round: 1, Frame: 1, Entered: -9 * ms, Left: 5 * ms})
	m.released(barrier.Round{Number: 1, Time: now, Entered: 3}, now.Add(-20*ms))
	if f := m.figures(time.Time{}); f.Rounds != 0 {
		t.Errorf("measured a round with a report missing: %+v", f)
	}
	m.reported(b, Report{Tile: 1, Round: 1, Frame: 1, Entered: -1 * ms, Left: 2 * ms})

	// A round that waited out the grace says nothing about the barrier.
	m.released(barrier.Round{Number: 2, Time: now, Entered: 2, Dropped: []co.ID{b}}, now.Add(-500*ms))
	m.reported(a, Report{Tile: 0, Round: 2, Frame: 2, Entered: -500 * ms, Left: ms, Pixels: []byte{1, 2, 3, 255}})
	m.reported(b, Report{Tile: 7, Round: 2, Frame: 2})

	f := m.figures(time.Time{})
	if f.Rounds != 1 || f.Latency != (spread{6, 6}) || f.Skew != (spread{3, 3}) || !slices.Equal(f.InStep, []bool{true, false}) {
		t.Errorf("figures are %+v, want one round of 6 ms latency and 3 ms skew, and tile 1 out", f)
	}
	img, missing := m.lastPicture(0).join()
	if !slices.Equal(img.Pix, []byte{1, 2, 3, 255, 0, 0, 0, 255}) || !slices.Equal(missing, []int{1}) {
		t.Errorf("the picture is %v, without tiles %v", img.Pix, missing)
	}
}
