package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/cmd/collage/internal/jsonfile"
	"github.com/collage/collage/cmd/collage/internal/plain"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func init() { commands = append(commands, setCommand) }

type objectEdit struct {
	app      *cli.App
	ref      object.Ref
	path     string
	add      bool
	patience time.Duration

	value, want any
}

func setCommand(a *cli.App) *cobra.Command {
	e := &objectEdit{app: a}
	cmd := &cobra.Command{
		Use:   "set NAME PATH VALUE",
		Short: "Change a field of an object",
		Long: "Offer the master a change of one field, and wait for a version that has it.\n\n" +
			"PATH is as get's FIELD, and '' is the whole. VALUE is JSON, or plain text for a field that holds text.\n" +
			"The exit code is 4 if no such version comes: not every master takes changes.",
		Example:           "  collage set frame Camera.Yaw -1.5 --join tcp://head:4242\n  collage set settings grid '[4, 3]'",
		Args:              cobra.MatchAll(cobra.ExactArgs(3), func(_ *cobra.Command, args []string) (err error) { e.ref, err = parseRef(args[0]); return err }),
		Annotations:       map[string]string{cli.TakesNumbers: "yes"},
		ValidArgsFunction: a.CompleteNames(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if e.ref.Version != object.Head {
				return cli.Usage("only the newest version can be changed: leave out the @")
			}
			node, err := a.Join(cmd.Context())
			if err != nil {
				return err
			}
			defer node.Close()
			e.path = cli.Argument(args[1])
			return e.run(cmd.Context(), node, cli.Argument(args[2]))
		},
	}
	cmd.Flags().BoolVar(&e.add, "add", false, "let the last part of PATH be a key that the map lacks")
	cmd.Flags().DurationVar(&e.patience, "wait", 3*time.Second, "how long the master has to take the change")
	return cmd
}

func (e *objectEdit) run(ctx context.Context, node *co.Node, text string) error {
	finding, cancel := e.app.Bound(ctx)
	defer cancel()
	replica, err := object.Map(finding, node, e.ref, &e.value, object.Writable())
	if err != nil {
		return err
	}
	defer replica.Close()
	old, missing := plain.Pick(e.value, e.path)
	if missing != nil && !e.add {
		return &cli.ExitError{Code: cli.NotFound, Err: fmt.Errorf("%w (--add makes a new key)", missing)}
	}
	if e.want, err = parseValue(text, old); err != nil {
		return err
	}
	if missing == nil && plain.Holds(old, e.want) && !isContainer(e.want) {
		return e.report(replica.Ref(), "had that value already")
	}
	if e.value, err = plain.Set(e.value, e.path, e.want, e.add); err != nil {
		return fmt.Errorf("cannot set %s: %w", e.path, err)
	}
	if err := replica.Commit(finding); err != nil {
		return err
	}
	had := missing == nil && plain.Holds(old, e.want)
	switch ref, err := e.await(ctx, node, replica); {
	case err == nil:
		return e.report(ref, "has the change")
	case !errors.Is(err, context.DeadlineExceeded):
		return err
	case had:
		return e.report(replica.Ref(), "had that value already")
	}
	return &cli.ExitError{Code: cli.TimedOut, Err: fmt.Errorf(
		"the master of %v has not taken the change within %v: it may take none to that field, or the value may not fit its type", e.ref, e.patience)}
}

// isContainer is true of values that plain.Holds may take for equal although they lack keys.
func isContainer(v any) bool {
	switch v.(type) {
	case nil, []any, map[string]any:
		return true
	}
	return false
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
	return nil, cli.Usage("the value is no JSON: %w", err)
}

// await returns the first version that has the change.
func (e *objectEdit) await(ctx context.Context, node *co.Node, replica *object.Replica) (object.Ref, error) {
	ctx, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	for ctx.Err() == nil {
		_, err := replica.Sync(ctx, object.Next)
		if errors.Is(err, object.ErrType) { // a Packer's changes need its type
			e.value = nil
			replica, err = object.Map(ctx, node, replica.Ref().At(object.Head), &e.value, object.Latest())
		}
		if err != nil {
			return object.Ref{}, err
		}
		if got, err := plain.Pick(e.value, e.path); err == nil && plain.Holds(got, e.want) || err != nil && plain.Holds(nil, e.want) {
			return replica.Ref(), nil
		}
	}
	return object.Ref{}, ctx.Err()
}

func (e *objectEdit) report(ref object.Ref, outcome string) error {
	if e.app.JSON {
		return cli.WriteJSON(e.app.Out, map[string]any{"name": ref.Name, "id": ref.ID, "version": ref.Version}, false)
	}
	_, err := fmt.Fprintln(e.app.Out, cli.Safe(fmt.Sprintf("version %d of %v %s", ref.Version, e.ref, outcome)))
	return err
}
