package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/elect"
	"github.com/collage/collage/examples/internal/child"
	"github.com/collage/collage/examples/internal/cli"
	"github.com/collage/collage/object"
)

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
	return runTileNode(ctx, o.node, o)
}

// runTileNode runs a tile on a node of its own, until the wall or ctx ends.
func runTileNode(stopped context.Context, cfg co.Config, o *options) error {
	cfg.Name = cmp.Or(cfg.Name, fmt.Sprintf("tile-%d", o.tile))
	ctx, end := context.WithCancel(stopped)
	defer end()
	s := &screen{index: o.tile}
	var err error
	if s.node, err = co.Start(ctx, cfg); err == nil {
		defer s.node.Close()
		dismiss.Handle(s.node, func(context.Context, *co.Peer, struct{}) (struct{}, error) {
			end()
			return struct{}{}, nil
		})
		err = joinAndFollow(ctx, s, o)
	}
	switch {
	case stopped.Err() == nil && ctx.Err() != nil:
		return fmt.Errorf("another process shows -tile %d already", o.tile)
	case stopped.Err() == nil && err != nil:
		return err
	case o.out == "" || s.picture == nil:
		return nil
	}
	return cli.WritePNG(o.out, s.picture)
}

func joinAndFollow(ctx context.Context, s *screen, o *options) error {
	stop, err := o.operate.Start(s.node, tell)
	defer stop()
	if err == nil && slices.Contains(o.voters, s.node.Name()) {
		_, err = elect.Join(ctx, s.node, electionName, o.voters...)
	}
	if err != nil {
		return err
	}
	return follow(ctx, s)
}

// follow shows the frames of whichever application leads, of whichever release.
func follow(ctx context.Context, s *screen) error {
	for {
		err := show(ctx, s, []object.MapOption{object.Follow()}, []barrier.MapOption{barrier.Follow()})
		if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		if err = showUnlocked(ctx, s); !errors.Is(err, object.ErrMasterGone) {
			return err
		}
		log.Printf("%v; waiting for the application", err)
	}
}
