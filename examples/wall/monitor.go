package main

import (
	"context"
	"fmt"
	"image"
	"image/draw"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
)

// Report is a tile's account of one round.
type Report struct {
	Tile         int
	Round, Frame uint64 // equal when the tile is in step

	// The tile's wall clock minus Round.Time. Exact on one host; between hosts,
	// only as good as their clocks agree.
	Entered, Left time.Duration

	Pixels []byte // RGBA, if the frame asked for them
}

func newReport(tile int, f *Frame, drawn *image.RGBA, round barrier.Round, entered time.Time) Report {
	release := round.Time.Round(0) // without a monotonic reading, which means nothing in another process
	r := Report{Tile: tile, Round: round.Number, Frame: f.Number, Entered: entered.Sub(release), Left: time.Since(release)}
	if f.Capture && r.Frame == r.Round {
		r.Pixels = drawn.Pix
	}
	return r
}

const (
	keptRounds = 4096 // for the figures
	keptPixels = 8    // rounds for which an incomplete picture waits for its rest
)

// monitor joins the barrier's rounds and the tiles' reports into pictures and
// figures. A report may come before the application has left the same round.
type monitor struct {
	watched atomic.Bool // a viewer wants another picture

	mu      sync.Mutex
	out     io.Writer
	layout  Layout
	rounds  [keptRounds]record // round n is at n % keptRounds
	newest  uint64             // the last round that the application left
	first   record             // the first that it left
	tiles   []tileState
	picture *picture      // the newest complete one
	changed chan struct{} // closed and replaced when a round has all its reports
}

// record is what is known of one round.
type record struct {
	number            uint64
	at                time.Time // zero until the application has left it
	expected, reports int
	held              bool // it waited for a tile that was then dropped

	lastIn, firstOut, lastOut time.Duration
	parts                     [][]byte
}

func (r *record) complete() bool { return r.reports > 0 && r.reports == r.expected }

type tileState struct {
	node      co.ID
	inStep    bool
	droppedAt uint64

	round      uint64 // of its last report
	heard      time.Time
	rival      co.ID // another node that reports as this tile
	rivalSince time.Time
}

// silentTime without a report, while rounds go on, means that a tile has gone.
const silentTime = time.Second

func (t *tileState) shows(newest uint64) bool {
	return t.inStep && (t.round+2 >= newest || time.Since(t.heard) < silentTime)
}

func newMonitor(l Layout, out io.Writer) *monitor {
	return &monitor{layout: l, out: out, tiles: make([]tileState, l.tiles()), changed: make(chan struct{})}
}

// reset forgets all rounds, for an application that starts to lead.
func (m *monitor) reset(l Layout) {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.rounds[:])
	m.layout, m.newest, m.tiles, m.picture = l, 0, make([]tileState, l.tiles()), nil
}

func (m *monitor) started() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.newest > 0
}

// record returns the record of a round, and notes an entry into it.
func (m *monitor) record(round uint64, entered time.Duration) *record {
	r := &m.rounds[round%keptRounds]
	if r.number != round {
		*r = record{number: round, lastIn: entered}
	}
	r.lastIn = max(r.lastIn, entered)
	return r
}

// released notes a round that the application has just left.
func (m *monitor) released(round barrier.Round, entered time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.record(round.Number, entered.Sub(round.Time.Round(0)))
	r.at, r.expected, r.held = time.Now(), round.Entered-1, len(round.Dropped) > 0
	if m.newest == 0 {
		m.first = *r
	}
	m.newest = round.Number
	m.rounds[(round.Number-keptPixels)%keptRounds].parts = nil

	for _, id := range round.Dropped {
		who := "node " + id.String()
		if i := slices.IndexFunc(m.tiles, func(t tileState) bool { return t.node == id }); i >= 0 {
			who, m.tiles[i] = fmt.Sprint("tile ", i), tileState{node: id, droppedAt: round.Number}
		}
		fmt.Fprintf(m.out, "%s dropped out at frame %d, which took %v\n", who, round.Number, r.at.Sub(entered).Round(time.Millisecond))
	}
	m.publish(r)
}

// reported notes a tile's report. It is false for a node whose place another one has, and keeps.
func (m *monitor) reported(from co.ID, report Report) (welcome bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if report.Tile < 0 || report.Tile >= len(m.tiles) || report.Round+keptRounds <= m.newest+1 {
		return true
	}
	welcome = true
	if t := &m.tiles[report.Tile]; from != t.node && time.Since(t.heard) < silentTime {
		if from != t.rival {
			t.rival, t.rivalSince = from, time.Now()
		} else if welcome = !t.heard.After(t.rivalSince); !welcome {
			t.rival = co.ID{}
			fmt.Fprintf(m.out, "a second process shows tile %d, and is told to end\n", report.Tile)
		}
	} else if report.Round > t.droppedAt {
		inStep := report.Frame == report.Round
		if inStep && !t.inStep && report.Round > 1 {
			fmt.Fprintf(m.out, "tile %d is in step at frame %d\n", report.Tile, report.Frame)
		}
		t.node, t.inStep, t.round, t.heard = from, inStep, report.Round, time.Now()
	}

	r := m.record(report.Round, report.Entered)
	if r.reports++; r.reports == 1 {
		r.firstOut, r.lastOut = report.Left, report.Left
	}
	r.firstOut, r.lastOut = min(r.firstOut, report.Left), max(r.lastOut, report.Left)
	if len(report.Pixels) == 4*m.layout.Tile.X*m.layout.Tile.Y && report.Round+keptPixels > m.newest {
		if r.parts == nil {
			r.parts = make([][]byte, len(m.tiles))
		}
		r.parts[report.Tile] = report.Pixels
	}
	m.publish(r)
	return welcome
}

func (m *monitor) publish(r *record) {
	if !r.complete() {
		return
	}
	if r.parts != nil && (m.picture == nil || m.picture.frame < r.number) {
		m.picture, r.parts = &picture{m.layout, r.number, r.parts}, nil
	}
	close(m.changed)
	m.changed = make(chan struct{})
}

// await waits until ready, which it calls with mu held, is true or ctx ends.
func (m *monitor) await(ctx context.Context, ready func() bool) {
	for {
		m.mu.Lock()
		done, changed := ready(), m.changed
		m.mu.Unlock()
		if done {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// awaitReports waits until all tiles of the newest round have reported.
func (m *monitor) awaitReports(limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	m.await(ctx, func() bool {
		r := &m.rounds[m.newest%keptRounds]
		return r.reports >= r.expected
	})
}

// pictureAfter waits for a picture of a later frame. It returns nil if ctx ends first.
func (m *monitor) pictureAfter(ctx context.Context, frame uint64) (p *picture) {
	m.await(ctx, func() bool {
		if m.picture != nil && m.picture.frame > frame {
			p = m.picture
		}
		return p != nil
	})
	return p
}

// lastPicture returns the newest round's picture, or as much of it as arrives in time.
func (m *monitor) lastPicture(limit time.Duration) *picture {
	m.awaitReports(limit)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.picture != nil && m.picture.frame == m.newest {
		return m.picture
	}
	p := &picture{m.layout, m.newest, make([][]byte, len(m.tiles))}
	copy(p.parts, m.rounds[m.newest%keptRounds].parts)
	return p
}

// picture is what the tiles showed of one frame. It is never changed.
type picture struct {
	layout Layout
	frame  uint64
	parts  [][]byte // by tile; nil for one that did not show the frame
}

func (p *picture) join() (img *image.RGBA, missing []int) {
	img = image.NewRGBA(p.layout.whole())
	for i, pixels := range p.parts {
		part := p.layout.part(i)
		var from image.Image = &image.RGBA{Pix: pixels, Stride: 4 * part.Dx(), Rect: part}
		if pixels == nil {
			from, missing = image.Black, append(missing, i)
		}
		draw.Draw(img, part, from, part.Min, draw.Src)
	}
	return img, missing
}
