package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"image"
	"image/draw"
	"log"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/examples/internal/child"
	"github.com/collage/collage/examples/internal/cli"
)

type options struct {
	flags        *flag.FlagSet
	node         co.Config
	frames, size int
	out          string

	// Of the processes that the application starts:
	role string
	wall int
}

var roles = map[string]func(context.Context, *co.Node, *options) error{"wall": renderer, "tracker": tracker}

func main() {
	log.SetFlags(0)
	log.SetPrefix("cave: ")
	o, err := parseOptions(os.Args[1:])
	if err == nil {
		err = run(o)
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		log.Fatal(err)
	}
}

func parseOptions(args []string) (*options, error) {
	o := &options{flags: flag.NewFlagSet("cave", flag.ContinueOnError)}
	o.node.RegisterFlags(o.flags)
	o.flags.IntVar(&o.frames, "frames", 180, "frames to show, at up to 60 a second")
	o.flags.IntVar(&o.size, "size", 320, "`pixels` along a wall's edge")
	o.flags.StringVar(&o.out, "out", "cave.png", "PNG `file` for the last frame; empty for none")
	o.flags.StringVar(&o.role, "role", "", "wall or tracker; the application sets it for the processes that it starts")
	o.flags.IntVar(&o.wall, "wall", 0, "which wall, from 0 for the left to 2")
	switch err := cli.Parse(o.flags, args); {
	case err != nil:
		return nil, err
	case o.frames < 0:
		return nil, fmt.Errorf("-frames %d is negative", o.frames)
	case o.size < 1 || o.size > cli.MaxSide/len(walls):
		return nil, fmt.Errorf("-size must be 1 to %d, not %d", cli.MaxSide/len(walls), o.size)
	case o.wall < 0 || o.wall >= len(walls):
		return nil, fmt.Errorf("-wall must be 0 to %d, not %d", len(walls)-1, o.wall)
	case o.role != "" && (roles[o.role] == nil || len(o.node.Join) == 0):
		return nil, fmt.Errorf("-role %q must be wall or tracker, and needs -co-join", o.role)
	}
	return o, cli.CheckOut(o.out)
}

func run(o *options) error {
	node, err := co.Start(context.Background(), o.node)
	if err != nil {
		return err
	}
	if o.role != "" {
		defer node.Close()
		child.DependOnParent()
		return roles[o.role](context.Background(), node, o)
	}
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer restore()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	children := startChildren(o, node.Addr(), abort)
	defer children.Stop()
	defer node.Close() // before Stop, or it would report the children as lost

	start := time.Now()
	scene, results, err := application(ctx, node, o)
	if err != nil {
		return fmt.Errorf("%w; no picture was written", errors.Join(context.Cause(ctx), err))
	}
	fmt.Printf("%d frames in %.1f s; the last has sample %d of the head\n", scene.Frames, time.Since(start).Seconds(), scene.Head.Sample)
	return report(o, results)
}

// startChildren starts this program again for the tracker and each wall, and aborts the run if one fails.
func startChildren(o *options, address string, abort func(error)) *child.Set {
	children := child.NewSet()
	start := func(name string, args ...string) {
		args = append(append(child.NodeArgs(o.flags, address, "size"), "-co-name", name, "-out="), args...)
		children.Start(args, o.node.Secret, func(pid int) { fmt.Printf("%s is process %d\n", name, pid) }, func(err error) {
			if err != nil {
				abort(fmt.Errorf("%s ended: %w", name, err))
			}
		})
	}
	start("tracker", "-role", "tracker")
	for i, w := range walls {
		start(w.name, "-role", "wall", "-wall", strconv.Itoa(i))
	}
	return children
}

// A result is what a wall has at the end.
type result struct {
	Wall    int
	Picture image.Image
	Usage   Usage
}

// gather returns the results from left to right.
func gather(ctx context.Context, finished <-chan result) ([]result, error) {
	results := make([]result, len(walls))
	for range walls {
		select {
		case r := <-finished:
			if r.Wall < 0 || r.Wall >= len(walls) || r.Picture == nil || results[r.Wall].Picture != nil {
				return nil, fmt.Errorf("a bad result for wall %d", r.Wall)
			}
			results[r.Wall] = r
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return results, nil
}

func report(o *options, results []result) error {
	picture := image.NewRGBA(image.Rect(0, 0, len(walls)*o.size, o.size))
	for i, r := range results {
		u := r.Usage
		fmt.Printf("%s made %d buffers and freed %d; it uploaded %d bytes for those, and %d for edits (whole meshes: %d)\n",
			walls[i].name, u.Made, u.Freed, u.New, u.Edited, u.Whole)
		draw.Draw(picture, image.Rect(i*o.size, 0, (i+1)*o.size, o.size), r.Picture, image.Point{}, draw.Src)
	}
	if o.out == "" {
		return nil
	}
	if err := cli.WritePNG(o.out, picture); err != nil {
		return err
	}
	fmt.Printf("wrote frame %d to %s\n", o.frames, o.out)
	return nil
}
