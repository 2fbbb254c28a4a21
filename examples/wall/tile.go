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
	return runTileNode(ctx, o.node, o.tile, o.voters)
}

// runTileNode runs a tile on a node of its own, until the wall or ctx ends.
func runTileNode(ctx context.Context, cfg co.Config, index int, voters []string) error {
	cfg.Name = cmp.Or(cfg.Name, fmt.Sprintf("tile-%d", index))
	node, err := co.Start(ctx, cfg)
	if err == nil {
		defer node.Close()
		if slices.Contains(voters, cfg.Name) {
			_, err = elect.Join(ctx, node, electionName, voters...)
		}
	}
	if err == nil {
		err = follow(ctx, &screen{node: node, index: index})
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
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
