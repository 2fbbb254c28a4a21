package main

import (
	"context"
	"errors"
	"log"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/examples/internal/raster"
	"github.com/collage/collage/object"
)

const (
	framesPerTurn = 300
	// rest is how long the model stands still after a viewer has turned it.
	rest = 3 * time.Second
	// swapTime bounds the wait for tiles on this host to report their swap.
	swapTime = 20 * time.Millisecond
)

// Pace says how many frames a wall shows, and how fast.
type Pace struct {
	Frames uint64 // 0 is until Ctrl-C
	FPS    uint   // 0 is as fast as the tiles draw
}

// director decides what each frame shows, when it starts, and which is the last.
type director struct {
	*options
	monitor   *monitor
	finishing atomic.Bool

	// Only the application's loop uses these.
	began, due time.Time
	last       bool   // the current frame is meant to be the last
	rested     uint64 // frames in which the model stood still

	mu       sync.Mutex
	turned   raster.Camera // the sum of the viewers' drags
	turnedAt time.Time
	aimed    *raster.Camera // by an operator, for as long as the model rests
}

func newDirector(o *options, m *monitor) *director { return &director{options: o, monitor: m} }

// cameraAt returns the view of a frame that nobody has turned.
func cameraAt(frame uint64) raster.Camera {
	return raster.Camera{Yaw: 0.3 + 2*math.Pi*float64(frame%framesPerTurn)/framesPerTurn, Pitch: 0.25}
}

// goOnFrom makes the next frames follow on from f, which another application may have made.
func (d *director) goOnFrom(f *Frame) {
	d.last, d.limit, d.rested = false, 0, 0
	d.mu.Lock()
	defer d.mu.Unlock()
	plain := cameraAt(f.Number)
	d.turned = raster.Camera{Yaw: f.Camera.Yaw - plain.Yaw, Pitch: f.Camera.Pitch - plain.Pitch}
}

// awaitTile keeps a new wall from starting with no tile at all.
func awaitTile(ctx context.Context, swap *barrier.Barrier) error {
	for tick := time.Tick(10 * time.Millisecond); ; <-tick {
		status, err := swap.Status(ctx)
		if err != nil || status.Round > 1 || len(status.Waiting) > 0 {
			return err
		}
	}
}

// advance follows the round that has shown f, which is zero if the tiles swapped without the application.
func (d *director) advance(f *Frame, round barrier.Round, entered time.Time) {
	if round.Number == 0 {
		d.direct(f, f.Number+1)
		return
	}
	d.monitor.released(round, entered)
	if f.Done = d.last && round.Number == f.Number; !f.Done {
		d.direct(f, round.Number+1)
	}
}

// direct waits until the frame with this number is due, and fills it in.
func (d *director) direct(f *Frame, number uint64) {
	if number > 1 {
		if d.role == "all" || d.child {
			// These tiles share cores, and one that began to draw would keep another from its swap.
			d.monitor.awaitReports(swapTime)
		}
		d.wait(f.Pace.FPS)
	}
	d.last = d.finishing.Load() ||
		f.Pace.Frames > 0 && number >= f.Pace.Frames ||
		d.limit > 0 && number > 1 && time.Since(d.began) > d.limit
	f.Number = number
	f.Capture = d.monitor.watched.Swap(false) || d.last

	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.turnedAt) < rest {
		d.rested++
	} else {
		d.aimed = nil
	}
	if f.Camera = cameraAt(number - d.rested); d.aimed != nil {
		d.turned = raster.Camera{Yaw: d.aimed.Yaw - f.Camera.Yaw, Pitch: d.aimed.Pitch - f.Camera.Pitch}
		f.Camera = *d.aimed
		return
	}
	f.Camera.Yaw += d.turned.Yaw
	f.Camera.Pitch += d.turned.Pitch
}

// wait keeps to a frame rate. It does not hurry to make up for a slow frame.
func (d *director) wait(fps uint) {
	now := time.Now()
	if d.began.IsZero() {
		d.began = now
	}
	if fps == 0 {
		return
	}
	if d.due = d.due.Add(time.Second / time.Duration(fps)); d.due.Before(now) {
		d.due = now
	}
	time.Sleep(d.due.Sub(now))
}

// turn turns the model by a viewer's drag, but never upside down.
func (d *director) turn(by raster.Camera) {
	d.mu.Lock()
	defer d.mu.Unlock()
	level := -cameraAt(0).Pitch
	d.turned.Yaw = math.Mod(d.turned.Yaw+by.Yaw, 2*math.Pi)
	d.turned.Pitch = min(max(d.turned.Pitch+by.Pitch, level-math.Pi/2), level+math.Pi/2)
	d.turnedAt, d.aimed = time.Now(), nil
}

// takeChanges takes what "collage set" has offered for the camera, and nothing else.
func (d *director) takeChanges(ctx context.Context, frames *object.Master, f *Frame) {
	before := *f
	if _, err := frames.Sync(ctx, object.Head); errors.Is(err, object.ErrType) {
		log.Print(err)
	}
	camera := f.Camera
	if *f = before; camera != before.Camera && math.Abs(camera.Yaw) <= 1000 && math.Abs(camera.Pitch) <= math.Pi/2 {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.turnedAt, d.aimed = time.Now(), &camera
	}
}

// finish makes the next frame the last.
func (d *director) finish() { d.finishing.Store(true) }
