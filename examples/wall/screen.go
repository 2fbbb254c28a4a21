package main

import (
	"context"
	"image"
	"log"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/examples/internal/mesh"
	"github.com/collage/collage/examples/internal/raster"
	"github.com/collage/collage/object"
)

var (
	report  = co.NewCommand[Report, struct{}]("wall.report")
	dismiss = co.NewCommand[struct{}, struct{}]("wall.dismiss") // a second process for one tile
)

// A screen stands in for a tile's window: it draws in memory, and reports to the application.
type screen struct {
	node  *co.Node
	index int
	err   error // the wall has no such tile

	layout   Layout
	renderer *raster.Renderer
	loaded   object.Ref
	model    mesh.Mesh
	picture  *image.RGBA
	drawn    time.Time
}

// draw reports false if the frame's layout has no place for this tile.
func (s *screen) draw(ctx context.Context, f *Frame) bool {
	if s.renderer == nil || f.Layout != s.layout {
		if s.renderer, s.err = f.Layout.renderer(s.index); s.err != nil {
			return false
		}
		s.layout = f.Layout
	}
	// A standby goes on with the same model, and a restarted application has its own.
	if f.Mesh.ID != s.loaded.ID {
		var model mesh.Mesh
		if _, err := object.Fetch(ctx, s.node, f.Mesh, &model); err == nil {
			s.model, s.loaded = model, f.Mesh
		} else if ctx.Err() == nil {
			log.Printf("%v; trying again with the next frame", err)
		}
	}
	s.picture, s.drawn = s.renderer.Draw(&s.model, f.Camera), time.Now()
	return true
}

// report tells the frame's application of a round, if that application is still there.
func (s *screen) report(ctx context.Context, f *Frame, round barrier.Round) {
	for _, app := range s.node.Peers() {
		if app.ID() == f.App && round.Number > 0 {
			_ = report.Send(ctx, newReport(s.index, f, s.picture, round, s.drawn), app)
		}
	}
}
