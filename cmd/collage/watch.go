package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func init() { commands = append(commands, watchCommand) }

type objectWatch struct {
	selection
	app    *cli.App
	count  uint
	latest bool

	value   any
	shown   object.Version
	printed uint
}

func watchCommand(a *cli.App) *cobra.Command {
	w := &objectWatch{app: a}
	cmd := w.attach(&cobra.Command{
		Use:   "watch NAME [FIELD]",
		Short: "Print each version of an object",
		Long: "Print each version of an object, or of one field of it, on a line of its own.\n" +
			"It never holds the master up. When the master goes, the exit code is 1.",
		Example: "  collage watch frame Camera --join tcp://head:4242\n  collage watch settings --json --count 2",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			node, err := a.Join(ctx)
			if err != nil {
				return err
			}
			defer node.Close()
			if err = w.run(ctx, node); ctx.Err() != nil && w.count == 0 && w.printed > 0 {
				return nil // Ctrl-C is how it ends
			}
			return err
		},
	})
	cmd.Flags().UintVar(&w.count, "count", 0, "end after `N` versions, the present one included")
	cmd.Flags().BoolVar(&w.latest, "latest", false, "skip to the newest version each time, for a slow link")
	return cmd
}

func (w *objectWatch) run(ctx context.Context, node *co.Node) error {
	err := w.follow(ctx, node)
	if errors.Is(err, object.ErrType) && !w.latest {
		w.app.Notef("the master packs its changes, so versions may be skipped")
		w.latest, w.ref = true, w.ref.At(object.Head)
		err = w.follow(ctx, node)
	}
	if errors.Is(err, object.ErrMasterGone) && w.printed > 0 {
		return fmt.Errorf("after version %d: %w", w.shown, err)
	}
	return err
}

func (w *objectWatch) follow(ctx context.Context, node *co.Node) error {
	var options []object.MapOption
	if w.latest {
		options = append(options, object.Latest())
	}
	finding, cancel := w.app.Bound(ctx)
	defer cancel()
	replica, err := object.Map(finding, node, w.ref, &w.value, options...)
	if err != nil {
		return err
	}
	defer replica.Close()
	w.ref = replica.Ref()
	for version := replica.Version(); err == nil; {
		if err := w.print(version); err != nil || w.printed == w.count {
			return err
		}
		if err := ctx.Err(); err != nil { // Sync does not look while versions are queued
			return err
		}
		if version, err = replica.Sync(ctx, object.Next); errors.Is(err, object.ErrGone) {
			w.app.Notef("fell behind after version %d, and skips to the newest", w.shown)
			version, err = replica.Sync(ctx, object.Newest)
		}
	}
	return err
}

func (w *objectWatch) print(version object.Version) error {
	if version == w.shown {
		return nil
	}
	value, err := w.of(w.value)
	if _, missing := errors.AsType[*cli.ExitError](err); missing && w.printed > 0 {
		w.app.Notef("version %d: %v", version, err) // it may come back; until then it is null
	} else if err != nil {
		return err
	}
	w.shown = version
	w.printed++
	if w.app.JSON {
		return cli.WriteJSON(w.app.Out, struct {
			Version object.Version `json:"version"`
			Value   any            `json:"value"`
		}{version, value}, false)
	}
	fmt.Fprintf(w.app.Out, "%d ", version)
	return cli.WriteJSON(w.app.Out, value, false)
}
