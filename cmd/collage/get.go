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
	app   *cli.App
	noted bool // that something was shortened
}

// attach gives cmd the arguments NAME [FIELD], and the flag --full.
func (s *selection) attach(a *cli.App, cmd *cobra.Command) *cobra.Command {
	s.app, cmd.ValidArgsFunction = a, a.CompleteNames(1)
	cmd.Flags().BoolVar(&s.full, "full", false, fmt.Sprintf("print all of an array of more than %d items", plain.Long))
	cmd.Args = cobra.MatchAll(cobra.RangeArgs(1, 2), func(_ *cobra.Command, args []string) (err error) {
		if len(args) > 1 {
			s.field = args[1]
		}
		s.ref, err = parseRef(args[0])
		return err
	})
	return cmd
}

func parseRef(text string) (ref object.Ref, err error) {
	if err = ref.Set(text); err == nil && ref.At(object.Head) == (object.Ref{}) {
		err = fmt.Errorf("%q has neither a name nor an id", text)
	}
	return ref, err
}

func (s *selection) of(value any) (any, error) {
	part, err := plain.Pick(value, s.field)
	if err != nil {
		return nil, &cli.ExitError{Code: cli.NotFound, Err: err}
	}
	part, err = plain.Convert(part, s.full)
	if n := plain.Shortened(part); n > 0 && !s.noted {
		s.noted = true
		s.app.Notef("arrays that are shortened to their first items: %d; --full prints all", n)
	}
	return part, err
}

func getCommand(a *cli.App) *cobra.Command {
	var s selection
	return s.attach(a, &cobra.Command{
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
