package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"image"
	"log"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/collage/collage/co"
	"github.com/collage/collage/examples/internal/child"
	"github.com/collage/collage/examples/internal/cli"
	"github.com/collage/collage/object"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("tiles: ")
	o, err := parseOptions(os.Args[1:])
	switch {
	case errors.Is(err, flag.ErrHelp):
		return
	case err != nil:
	case o.worker:
		err = runWorker(o)
	default:
		err = runApplication(o)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func runWorker(o *options) error {
	if o.child {
		child.DependOnParent()
	} else {
		fmt.Printf("joining %s\n", o.node.Join[0])
	}
	ctx := context.Background()
	node, err := co.Start(ctx, o.node)
	if err != nil {
		return err
	}
	defer node.Close()
	if peers := node.Peers(); len(peers) > 0 { // the first is the one that Start joined
		err = worker(ctx, node, peers[0])
	}
	if err == nil || errors.Is(err, object.ErrMasterGone) || errors.Is(err, co.ErrPeerLost) {
		fmt.Println("the application has gone")
		return nil
	}
	return err
}

// crash kills this process as kill -9 would, so that it says no goodbye.
func crash() error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	if err := self.Kill(); err != nil {
		return err
	}
	select {}
}

func runApplication(o *options) error {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer restore()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	node, err := co.Start(ctx, o.node)
	if err != nil {
		return err
	}
	fmt.Printf("%v pixels, %d rays each, application at %s\n", o.size, o.samples, node.Addr())
	if o.workers == 0 {
		fmt.Printf("waiting for workers: tiles -worker -co-join %s\n", node.Addr())
	}
	workers := startWorkers(o, node.Addr(), abort)
	defer workers.Stop()
	defer node.Close() // before Stop, or it would report the workers as lost

	f := newFilm(os.Stdout, image.Point(o.size), o.frames)
	if err := application(ctx, node, o, f); err != nil {
		if ctx.Err() != nil {
			return fmt.Errorf("%w; no picture was written", context.Cause(ctx))
		}
		return err
	}
	f.showSummary()
	if o.out == "" {
		return nil
	}
	if err := cli.WritePNG(o.out, f.picture); err != nil {
		return err
	}
	fmt.Printf("wrote frame %d to %s\n", o.frames, o.out)
	return nil
}

// startWorkers starts this program again for each worker, and aborts the run when none is left.
func startWorkers(o *options, address string, abort func(error)) *child.Set {
	workers := child.NewSet()
	var ended atomic.Int32
	for i := range o.workers {
		name := fmt.Sprint("worker-", i+1)
		args := append(child.NodeArgs(o.flags, address), "-worker", "-child", "-co-name", name)
		started := func(pid int) { fmt.Printf("%s is process %d\n", name, pid) }
		workers.Start(args, o.node.Secret, started, func(err error) {
			if err != nil {
				fmt.Printf("%s ended: %v\n", name, err)
			}
			if int(ended.Add(1)) == o.workers {
				abort(errors.New("all workers have ended"))
			}
		})
	}
	return workers
}
