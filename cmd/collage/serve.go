package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/record"
)

func init() { commands = append(commands, serveCommand) }

func serveCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve NAME FILE",
		Short: "Publish a JSON file or a saved object",
		Long: "Publish a JSON file as an object, and commit it whenever it changes, until Ctrl-C.\n" +
			"While the file is broken or missing, the last good version stays.\n\n" +
			"FILE may also be one from save, or - for standard input, where each JSON value is a version.\n" +
			"Changes from set are taken, and are not written to the file.",
		Example: "  collage serve settings wall.json --join tcp://head:4242\n  sensor | collage serve light -",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return cli.Usage("the object's name is empty")
			}
			return serve(cmd.Context(), a, args[0], args[1])
		},
	}
	a.AddOperateFlags(cmd)
	return cmd
}

func serve(ctx context.Context, a *cli.App, name, path string) error {
	from, err := openSource(ctx, path)
	if err != nil {
		return err
	}
	node, err := a.Start(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	stop, err := a.Operate(node)
	defer stop()
	if err != nil {
		return err
	}
	go func() {
		for _, h := range cli.Holdings(ctx, node) {
			if h.Has(object.Named(name)) {
				a.Notef("warning: %s serves %q too, and each replica follows only one of the two", h.Node, name)
			}
		}
	}()
	if from.graph != nil {
		return serveGraph(ctx, a, node, name, from.graph)
	}
	return serveValue(ctx, a, node, name, from)
}

func serveGraph(ctx context.Context, a *cli.App, node *co.Node, name string, saved []byte) error {
	player, err := record.Open(bytes.NewReader(saved), record.PlayConfig{Name: name})
	if err != nil {
		return err
	}
	defer player.Close()
	if err = player.Serve(node); err == nil {
		err = printServed(a, player.Refs()[0], node.Addr())
	}
	if err == nil {
		<-ctx.Done()
	}
	return err
}

func serveValue(ctx context.Context, a *cli.App, node *co.Node, name string, from *source) error {
	master, err := object.Register(node, &from.value, object.Name(name))
	if err != nil {
		return err
	}
	for shown := object.Head; ; {
		if master.Version() != shown {
			shown = master.Version()
			if err := printServed(a, master.Ref(), node.Addr()); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-master.Changed():
			_, err = master.Sync(ctx, object.Next)
		case u := <-from.updates:
			if err = u.fault; u.note != "" {
				a.Notef("%s", u.note)
			} else if err == nil {
				from.value = u.value
			}
		}
		if err == nil {
			_, err = master.Commit(ctx)
		}
		if err != nil && ctx.Err() == nil {
			a.Notef("%v; version %d stays", err, shown)
		}
	}
}

func printServed(a *cli.App, ref object.Ref, address string) error {
	if a.JSON {
		return cli.WriteJSON(a.Out, map[string]any{"name": ref.Name, "id": ref.ID, "version": ref.Version, "address": address}, false)
	}
	_, err := fmt.Fprintln(a.Out, cli.Safe(fmt.Sprintf("serving %s version %d at %s", ref.Name, ref.Version, address)))
	return err
}
