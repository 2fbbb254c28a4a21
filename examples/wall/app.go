package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/elect"
	"github.com/collage/collage/examples/internal/child"
	"github.com/collage/collage/examples/internal/cli"
	"github.com/collage/collage/examples/internal/mesh"
	"github.com/collage/collage/examples/internal/obj"
	"github.com/collage/collage/object"
)

// An app is the process of an application, which leads the wall or stands by.
type app struct {
	*director
	node  *co.Node
	model *mesh.Mesh  // nil with -role standby
	page  *pageServer // nil without -serve
}

func runApplication(o *options) (err error) {
	var stopped context.Context
	if o.child {
		child.DependOnParent()
		// The parent passes on a Ctrl-C that may have come here too, and that is no second one.
		stopped, _ = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	} else {
		stopped = interrupted()
	}
	m := newMonitor(o.layout, os.Stdout)
	a := &app{director: newDirector(o, m)}
	if o.role != "standby" {
		if a.model, err = loadModel(o.model); err != nil {
			return err
		}
	}
	ctx, abort := context.WithCancelCause(context.Background())
	defer abort(nil)

	// Ctrl-C asks for a last frame, so that there is a picture to write.
	context.AfterFunc(stopped, func() {
		a.finish()
		if m.started() {
			time.Sleep(o.grace + patience)
		}
		abort(errors.New("interrupted while waiting for tiles"))
	})

	if a.node, err = startNode(ctx, o); err != nil {
		return err
	}
	defer a.node.Close()
	stop, err := o.operate.Start(a.node, tell)
	defer stop()
	if err != nil {
		return err
	}
	report.Handle(a.node, func(ctx context.Context, from *co.Peer, r Report) (struct{}, error) {
		if !m.reported(from.ID(), r) {
			return struct{}{}, dismiss.Send(ctx, struct{}{}, from)
		}
		return struct{}{}, nil
	})
	if a.model == nil {
		fmt.Printf("standby at %s\n", a.node.Addr())
	} else {
		fmt.Printf("%v tiles of %v pixels, %d triangles, application at %s\n",
			o.layout.Grid, o.layout.Tile, len(a.model.Triangles), a.node.Addr())
	}
	if o.serve {
		if a.page, err = newPageServer(o, !o.standby); err != nil {
			return err
		}
	}
	if o.role == "all" {
		tiles := startTiles(o, a.node.Addr(), func(err error) {
			if m.started() {
				log.Print(err)
			} else {
				abort(err) // what stops one at the start stops all
			}
		})
		defer tiles.Stop()
	} else if o.role == "app" && !o.launched && len(o.node.Join) == 0 {
		printTileCommands(o, a.node.Addr())
	}

	switch err := a.run(ctx, stopped); {
	case errors.Is(err, errEnded):
		return nil
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	}
	last := m.lastPicture(patience)
	m.showSummary()
	for _, g := range a.node.Stats().Groups {
		fmt.Printf("multicast        %d bytes sent once for all tiles, %d datagrams repaired\n", g.BytesSent, g.RepairsSent)
	}
	return writePicture(o.out, last)
}

// run leads and stands by in turn, until the wall ends. Stopped ends only the standing by.
func (a *app) run(ctx, stopped context.Context) error {
	if !a.standby {
		var first application
		err := first.register(a.node, a.model, a.director, 0)
		if err == nil {
			err = a.lead(ctx, &first)
		}
		if !errors.Is(err, object.ErrSuperseded) {
			return err
		}
		log.Print(err)
		first.close()
	}
	election, err := elect.Join(ctx, a.node, electionName, a.voters...)
	if err != nil {
		return fmt.Errorf("%w; see -voters", err)
	}
	handOver := make(chan os.Signal, 1)
	signal.Notify(handOver, syscall.SIGHUP)
	for {
		s := new(standby)
		term, err := s.takeOver(stopped, a.node, election, a.model, a.director)
		if err == nil {
			// The end of the term stops nothing: the wall is better off with this application until there is another.
			leading, stop := context.WithCancel(ctx)
			go resignOn(leading, handOver, term)
			err = a.lead(ctx, &s.application)
			stop()
		} else if stopped.Err() != nil {
			return errEnded
		}
		if !errors.Is(err, object.ErrSuperseded) {
			return err
		}
		log.Print(err)
		s.close()
		if err := term.Resign(ctx); err != nil {
			return err
		}
	}
}

func resignOn(ctx context.Context, asked <-chan os.Signal, term *elect.Term) {
	for len(asked) > 0 { // it came while this node stood by
		<-asked
	}
	select {
	case <-asked:
		_ = term.Resign(ctx)
	case <-ctx.Done():
	}
}

// lead has the page and the figures go with one turn of leading.
func (a *app) lead(ctx context.Context, wall *application) error {
	a.monitor.reset(wall.frame.Layout)
	if a.page != nil {
		defer a.page.start(a.director)()
	}
	defer a.monitor.showProgress(wall.frame.Pace.Frames)()
	if err := awaitTile(ctx, wall.swap); err != nil {
		return err
	}
	return wall.lead(ctx, a.director)
}

func loadModel(path string) (*mesh.Mesh, error) {
	if path == "" {
		return mesh.Knot(), nil
	}
	return obj.Load(path)
}

func writePicture(path string, p *picture) error {
	if path == "" {
		return nil
	}
	img, missing := p.join()
	if len(missing) == len(p.parts) {
		return fmt.Errorf("no tile showed frame %d, so %s was not written", p.frame, path)
	}
	if err := cli.WritePNG(path, img); err != nil {
		return err
	}
	fmt.Printf("wrote frame %d to %s\n", p.frame, path)
	if len(missing) > 0 {
		fmt.Printf("tiles %v did not show that frame, and are black\n", missing)
	}
	return nil
}
