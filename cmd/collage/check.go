package main

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/internal/health"
)

func init() { commands = append(commands, checkCommand) }

func checkCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Say what is wrong with a running cluster",
		Long: "Print a line for each thing that is wrong with a running cluster. The exit code is 0 only if there is none.\n" +
			"A node that has never started can be named only if --nodes or --file lists it.",
		Example: "  collage check -f wall.toml\n  collage check --join tcp://head:4242 --nodes app,left,right --json",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runCheck(cmd.Context(), a) },
	}
	a.AddExpectFlag(cmd)
	return cmd
}

func runCheck(ctx context.Context, a *cli.App) error {
	cfg, start := a.Health(), a.Join
	if len(cfg.Join) > 0 { // an address that does not answer is a finding, and no reason to wait
		start = a.StartAlone
	}
	a.Node.Logger = slog.New(slog.DiscardHandler)
	node, err := start(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	s := health.NewObserver(node, cfg).Snapshot(ctx)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case a.JSON:
		err = cli.WriteJSON(a.Out, map[string]any{"ok": len(s.Findings) == 0, "nodes": len(s.Nodes), "findings": s.Findings}, true)
	case len(s.Findings) == 0:
		_, err = fmt.Fprintf(a.Out, "ok: nodes: %d, objects: %d, barriers: %d\n", len(s.Nodes), len(s.Objects), len(s.Barriers))
	default:
		for _, f := range s.Findings {
			_, err = fmt.Fprintf(a.Out, "%s: %s\n", f.Level, cli.Safe(cli.Reword(f.Text)))
		}
	}
	if err == nil && len(s.Findings) > 0 {
		return &cli.ExitError{Code: cli.Failed}
	}
	return err
}
