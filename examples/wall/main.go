package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/examples/internal/child"
	"github.com/collage/collage/examples/internal/cli"
	"github.com/collage/collage/examples/internal/mesh"
	"github.com/collage/collage/examples/internal/obj"
	_ "github.com/collage/collage/rdma" // for rdma:// addresses
)

// patience bounds each wait for tiles at the end of a run.
const patience = 3 * time.Second

func main() {
	log.SetFlags(0)
	log.SetPrefix("wall: ")
	o, err := parseOptions(os.Args[1:])
	switch {
	case errors.Is(err, flag.ErrHelp):
		return
	case err != nil:
	case o.role == "tile":
		log.SetPrefix(fmt.Sprintf("wall: tile %d: ", o.tile))
		err = runTile(o)
	default:
		err = runApplication(o)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// interrupted returns a context that ends at the first Ctrl-C. A second one ends the process.
func interrupted() context.Context {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore)
	return ctx
}

func runTile(o *options) error {
	if o.launched {
		return runLaunchedTile(o)
	}
	ctx := context.Background()
	if o.child {
		child.DependOnParent()
	} else {
		ctx = interrupted()
		fmt.Printf("tile %d: joining %s\n", o.tile, o.node.Join[0])
	}
	return runTileNode(ctx, o.node, o.tile)
}

// runTileNode runs a tile on a node of its own, until the wall or ctx ends.
func runTileNode(ctx context.Context, cfg co.Config, index int) error {
	if cfg.Name == "" {
		cfg.Name = fmt.Sprintf("tile-%d", index)
	}
	node, err := co.Start(ctx, cfg)
	if err == nil {
		defer node.Close()
		err = tile(ctx, node, index)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func runApplication(o *options) error {
	model, err := loadModel(o.model)
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(context.Background())
	defer abort(nil)
	m := newMonitor(o.layout, os.Stdout)
	d := newDirector(o, m)

	// Ctrl-C asks for a last frame, so that there is a picture to write.
	context.AfterFunc(interrupted(), func() {
		d.finish()
		if m.started() {
			time.Sleep(o.grace + patience)
		}
		abort(errors.New("interrupted while waiting for tiles"))
	})

	node, err := startNode(ctx, o)
	if err != nil {
		return err
	}
	defer node.Close()
	fmt.Printf("%v tiles of %v pixels, %d triangles, application at %s\n",
		o.layout.Grid, o.layout.Tile, len(model.Triangles), node.Addr())

	if o.serve {
		server, err := serve(o.http, d)
		if err != nil {
			return err
		}
		defer server.Close()
	}
	if o.role == "all" {
		tiles := startTiles(o, node.Addr(), func(err error) {
			if m.started() {
				log.Print(err)
			} else {
				abort(err) // the first round would wait for it for ever
			}
		})
		defer tiles.Stop()
	} else if !o.launched {
		fmt.Printf("waiting for tiles 0 to %d: wall -role tile -tile N -co-join %s\n", o.layout.tiles()-1, node.Addr())
	}

	quiet := m.showProgress(o.frames)
	err = application(ctx, node, model, d)
	quiet()
	if err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
	last := m.lastPicture(patience)
	m.showSummary()
	for _, g := range node.Stats().Groups {
		fmt.Printf("multicast        %d bytes sent once for all tiles, %d datagrams repaired\n", g.BytesSent, g.RepairsSent)
	}
	return writePicture(o.out, last)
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
