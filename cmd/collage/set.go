package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/cmd/collage/internal/edit"
	"github.com/collage/collage/cmd/collage/internal/jsonfile"
	"github.com/collage/collage/cmd/collage/internal/plain"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func init() { commands = append(commands, setCommand) }

func setCommand(a *cli.App) *cobra.Command {
	e := &edit.Edit{AddHint: "--add"}
	cmd := &cobra.Command{
		Use:   "set NAME PATH VALUE",
		Short: "Change a field of an object",
		Long: "Offer the master a change of one field, and wait for a version that has it.\n\n" +
			"PATH is as get's FIELD, and '' is the whole. VALUE is JSON, or plain text for a field that holds text.\n" +
			"The exit code is 4 if no such version comes: not every master takes changes.",
		Example:           "  collage set frame Camera.Yaw -1.5 --join tcp://head:4242\n  collage set settings grid '[4, 3]'",
		Args:              cobra.MatchAll(cobra.ExactArgs(3), func(_ *cobra.Command, args []string) (err error) { e.Ref, err = parseRef(args[0]); return err }),
		Annotations:       map[string]string{cli.TakesNumbers: "yes"},
		ValidArgsFunction: a.CompleteNames(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if e.Ref.Version != object.Head {
				return cli.Usage("only the newest version can be changed: leave out the @")
			}
			node, err := a.Join(cmd.Context())
			if err != nil {
				return err
			}
			defer node.Close()
			e.Path = cli.Argument(args[1])
			e.Value = func(old any) (any, error) { return parseValue(cli.Argument(args[2]), old) }
			return runEdit(cmd.Context(), a, node, e)
		},
	}
	cmd.Flags().BoolVar(&e.Add, "add", false, "let the last part of PATH be a key that the map lacks")
	cmd.Flags().DurationVar(&e.Patience, "wait", 3*time.Second, "how long the master has to take the change")
	return cmd
}

func parseValue(text string, old any) (any, error) {
	value, err := jsonfile.Parse([]byte(text))
	_, quoted := value.(string)
	_, wasText := old.(string)
	switch looksLikeJSON := strings.ContainsAny(text[:min(len(text), 1)], `[{"`); {
	case err == nil && (quoted || !wasText):
		return value, nil
	case wasText || !looksLikeJSON && (plain.IsSpelled(old, text) || old == nil):
		return text, nil
	}
	return nil, cli.Usage("the value is not JSON: %w", err)
}

func runEdit(ctx context.Context, a *cli.App, node *co.Node, e *edit.Edit) error {
	finding, cancel := a.Bound(ctx)
	defer cancel()
	ref, had, err := e.Run(ctx, finding, node)
	outcome := "has the change"
	switch {
	case err != nil:
		return err
	case a.JSON:
		return cli.WriteJSON(a.Out, map[string]any{"name": ref.Name, "id": ref.ID, "version": ref.Version}, false)
	case had:
		outcome = "had that value already"
	}
	_, err = fmt.Fprintln(a.Out, cli.Safe(fmt.Sprintf("version %d of %v %s", ref.Version, e.Ref, outcome)))
	return err
}
