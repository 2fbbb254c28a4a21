package main

import (
	"context"
	"fmt"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/examples/internal/child"
)

// startTiles starts this program again for each tile. It calls failed for each
// one that ends badly before Stop.
func startTiles(o *options, address string, failed func(error)) *child.Set {
	if inProcess(address) {
		return startInProcess(o, address, failed)
	}
	tiles := child.NewSet()
	for i := range o.layout.tiles() {
		started := func(pid int) { fmt.Printf("tile %d is process %d\n", i, pid) }
		tiles.Start(append(tileArgs(o, i, address), "-child"), o.node.Secret, started, func(err error) {
			if err != nil {
				failed(fmt.Errorf("tile %d ended (%w); start one like this%s: %s", i, err, o.secretHint(), commandLine(tileArgs(o, i, address))))
			}
		})
	}
	return tiles
}

func inProcess(address string) bool {
	d, err := connection.Parse(address)
	return err == nil && d.Transport == "pipe"
}

// startInProcess runs the tiles as goroutines, since no other process can reach a pipe.
func startInProcess(o *options, address string, failed func(error)) *child.Set {
	tiles := child.NewSet()
	for i := range o.layout.tiles() {
		cfg := o.node
		cfg.Name, cfg.Join, cfg.Listen = "", []string{address}, []string{fmt.Sprintf("pipe://wall-tile-%d", i)}
		if o.multicast != "" {
			cfg.Listen = append(cfg.Listen, o.multicast)
		}
		tiles.Go(func(ctx context.Context) {
			if err := runTileNode(ctx, cfg, &options{tile: i, voters: o.voters}); err != nil {
				failed(fmt.Errorf("tile %d ended: %w", i, err))
			}
		})
	}
	return tiles
}
