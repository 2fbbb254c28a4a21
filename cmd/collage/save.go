package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/object/record"
)

func init() { commands = append(commands, saveCommand) }

func saveCommand(a *cli.App) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:               "save NAME FILE",
		Short:             "Save an object exactly, for serve",
		Long:              "Save one version of an object exactly as its master sends it, for serve or for object.Load.\nFILE may be - for standard output.",
		Example:           "  collage save scene scene.saved --join tcp://head:4242",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.CompleteNames(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := parseRef(args[0])
			if err != nil {
				return cli.Usage("%w", err)
			}
			out, err := a.Create(args[1], force)
			if err != nil {
				return err
			}
			defer out.Close()
			ctx, cancel := a.Bound(cmd.Context())
			defer cancel()
			node, err := a.Join(ctx)
			if err != nil {
				return err
			}
			defer node.Close()
			if ref, err = record.Save(ctx, node, out, ref); err != nil {
				return err
			}
			if err = cmp.Or(out.Keep(), out.Close()); err == nil {
				a.Notef("saved version %d", ref.Version)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return cmd
}
