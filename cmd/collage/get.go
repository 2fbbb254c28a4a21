package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/cmd/collage/internal/plain"
	"github.com/collage/collage/object"
)

func init() { commands = append(commands, getCommand) }

// A selection is what get and watch show of an object.
type selection struct {
	ref   object.Ref
	field string
	full  bool
}

// attach gives cmd the arguments NAME [FIELD], and the flag --full.
func (s *selection) attach(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&s.full, "full", false, fmt.Sprintf("print all of an array of more than %d items", plain.Long))
	cmd.Args = cobra.MatchAll(cobra.RangeArgs(1, 2), func(_ *cobra.Command, args []string) error {
		if len(args) > 1 {
			s.field = args[1]
		}
		if err := s.ref.Set(args[0]); err != nil {
			return err
		}
		if s.ref.At(object.Head) == (object.Ref{}) {
			return fmt.Errorf("%q has neither a name nor an id", args[0])
		}
		return nil
	})
	return cmd
}

func (s *selection) of(value any) (any, error) {
	part, err := plain.Pick(value, s.field)
	if err != nil {
		return nil, &cli.ExitError{Code: cli.NotFound, Err: err}
	}
	return plain.Convert(part, s.full)
}

func getCommand(a *cli.App) *cobra.Command {
	var s selection
	return s.attach(&cobra.Command{
		Use:   "get NAME [FIELD]",
		Short: "Print an object as JSON",
		Long: "Print an object, or one field of it, as JSON.\n\n" +
			"NAME is a name, name@version or '#id'. FIELD is keys and indexes with dots between them.",
		Example: "  collage get frame Camera --join tcp://head:4242\n  collage get mesh@1 --full > mesh.json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := a.Bound(cmd.Context())
			defer cancel()
			node, err := a.Join(ctx)
			if err != nil {
				return err
			}
			defer node.Close()
			var value any
			if _, err := object.Fetch(ctx, node, s.ref, &value); err != nil {
				return err
			}
			if value, err = s.of(value); err != nil {
				return err
			}
			return cli.WriteJSON(a.Out, value, true)
		},
	})
}
