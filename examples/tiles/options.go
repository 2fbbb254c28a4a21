package main

import (
	"errors"
	"flag"
	"fmt"
	"image"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/examples/internal/cli"
)

const (
	maxLocalWorkers = 64
	tileSide        = 64
)

type options struct {
	flags *flag.FlagSet
	node  co.Config

	worker, child bool
	workers       int
	frames        int
	size          cli.Size
	samples       int
	kill          bool
	out           string
}

// parseOptions reads the command line. After printing the help, it returns flag.ErrHelp.
func parseOptions(args []string) (*options, error) {
	fs := flag.NewFlagSet("tiles", flag.ContinueOnError)
	o := &options{flags: fs, size: cli.Size{X: 800, Y: 450}}
	fs.IntVar(&o.workers, "workers", 3, "worker processes to start on this host; with 0, start them yourself")
	fs.IntVar(&o.frames, "frames", 3, "frames to draw")
	fs.Var(&o.size, "size", "`pixels` of the picture, width first")
	fs.IntVar(&o.samples, "samples", 24, "rays for each pixel")
	fs.BoolVar(&o.kill, "kill", false, "kill a worker in the middle of the last frame")
	fs.StringVar(&o.out, "out", "tiles.png", "PNG `file` for the last frame; empty for none")
	fs.BoolVar(&o.worker, "worker", false, "be a worker for the application at -co-join")
	fs.BoolVar(&o.child, "child", false, "with -worker: ignore Ctrl-C and end when standard input does")
	o.node.RegisterFlags(fs)
	if err := cli.Parse(fs, args); err != nil {
		return nil, err
	}
	switch {
	case fs.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q: the picture's file goes after -out", fs.Arg(0))
	case o.worker:
		return o, o.checkWorker()
	}
	return o, o.checkApplication()
}

func (o *options) checkWorker() (err error) {
	if len(o.node.Join) != 1 {
		return errors.New("-worker needs the application's address and no other, as in -co-join tcp://host:4242")
	}
	o.flags.Visit(func(f *flag.Flag) {
		switch f.Name {
		case "workers", "frames", "size", "samples", "kill", "out":
			err = fmt.Errorf("-%s is the application's flag: workers get their settings from it", f.Name)
		}
	})
	return err
}

func (o *options) checkApplication() error {
	for _, address := range o.node.Listen {
		if d, err := connection.Parse(address); err == nil && d.Transport == "pipe" {
			return fmt.Errorf("%s is inside this process, where workers cannot reach it: use another transport", address)
		}
	}
	switch {
	case o.child || len(o.node.Join) > 0:
		return errors.New("-child and -co-join need -worker")
	case o.workers < 0 || o.workers > maxLocalWorkers:
		return fmt.Errorf("-workers %d: want 0 to %d", o.workers, maxLocalWorkers)
	case o.kill && o.workers == 1:
		return errors.New("-kill needs a second worker, to finish the frame")
	case o.frames < 1:
		return fmt.Errorf("-frames %d: want 1 or more", o.frames)
	case o.samples < 1:
		return fmt.Errorf("-samples %d: want 1 or more", o.samples)
	}
	return cli.CheckOut(o.out)
}

// cut returns a copy of t for each part of the picture, in reading order.
func (o *options) cut(t Tile) (tiles []Tile) {
	t.Size, t.Samples = image.Point(o.size), o.samples
	for y := 0; y < t.Size.Y; y += tileSide {
		for x := 0; x < t.Size.X; x += tileSide {
			t.Part = image.Rect(x, y, min(x+tileSide, t.Size.X), min(y+tileSide, t.Size.Y))
			tiles = append(tiles, t)
		}
	}
	tiles[len(tiles)/2].Fatal = o.kill && t.Frame == o.frames
	return tiles
}
