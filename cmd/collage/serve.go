package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/cmd/collage/internal/jsonfile"
	"github.com/collage/collage/object"
)

func init() { commands = append(commands, serveCommand) }

const servePoll = 100 * time.Millisecond

func serveCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "serve NAME FILE",
		Short: "Publish a JSON file as an object",
		Long: "Publish a JSON file as an object, and commit it whenever it changes, until Ctrl-C.\n" +
			"While the file is broken or missing, the last good version stays.",
		Example: "  collage serve settings wall.json --join tcp://head:4242",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return cli.Usage("the object's name is empty")
			}
			return serveFile(cmd.Context(), a, args[0], &jsonfile.File{Path: args[1]})
		},
	}
}

func serveFile(ctx context.Context, a *cli.App, name string, file *jsonfile.File) error {
	value, _, err := file.Read()
	if err != nil {
		return err
	}
	node, err := a.Start(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	master, err := object.Register(node, &value, object.Name(name))
	if err != nil {
		return err
	}
	var shown object.Version
	var seen, told string // the fault at the last look, and the last that was reported
	for tick := time.Tick(servePoll); ; {
		if master.Version() != shown {
			shown = master.Version()
			if err := printServed(a, master.Ref(), node.Addr()); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		next, fresh, err := file.Read()
		if err != nil {
			// A fault that lasts for one look is an editor in the middle of saving.
			if err.Error() == seen && seen != told {
				told = seen
				a.Notef("%v; version %d stays", err, shown)
			}
			seen = err.Error()
			continue
		}
		if told != "" {
			a.Notef("%s is good again", file.Path)
		}
		if seen, told = "", ""; fresh {
			value = next
			if _, err := master.Commit(ctx); err != nil && ctx.Err() == nil {
				a.Notef("%v; version %d stays", err, shown)
			}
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
