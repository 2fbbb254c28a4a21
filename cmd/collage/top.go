package main

import (
	"context"
	"fmt"
	"log/slog"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/cmd/collage/internal/top"
	"github.com/collage/collage/internal/errno"
	"github.com/collage/collage/internal/health"
)

func init() { commands = append(commands, topCommand) }

type topOptions struct {
	interval time.Duration
	count    uint
	web      bool
	address  string
	chosen   bool // the address is the user's
}

func topCommand(a *cli.App) *cobra.Command {
	var o topOptions
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show who holds the cluster up, with traffic, replica lag and repairs",
		Long: `Show who holds the cluster up, with traffic, replica lag and multicast repairs.

In a terminal it redraws until q or Ctrl-C. With --count, or in a pipe, it prints one
frame after another; with --json each is one line.`,
		Example: `  collage --join tcp://head:4242 top
  collage top --web
  collage top --count 1 --json | jq -r .verdict.text`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.chosen = cmd.Flags().Changed("http")
			o.web = o.web || o.chosen
			switch {
			case o.interval < 10*time.Millisecond:
				return cli.Usage("--interval %v: want at least 10ms", o.interval)
			case o.web && (a.JSON || o.count > 0):
				return cli.Usage("--web runs until Ctrl-C, and takes neither --json nor --count")
			}
			return runTop(cmd.Context(), a, o)
		},
	}
	cmd.Flags().DurationVar(&o.interval, "interval", time.Second, "time from one frame to the next")
	cmd.Flags().UintVar(&o.count, "count", 0, "print this many frames and end; 0 is until Ctrl-C")
	cmd.Flags().BoolVar(&o.web, "web", false, "serve the view to a browser")
	cmd.Flags().StringVar(&o.address, "http", top.UsualAddress, "`address` of the page; implies --web")
	a.AddExpectFlag(cmd)
	return cmd
}

func runTop(ctx context.Context, a *cli.App, o topOptions) error {
	var site *top.Server
	if o.web {
		var err error
		if site, err = top.Serve(o.address, !o.chosen); err != nil {
			return fmt.Errorf("--http: %w", err)
		}
		defer site.Close()
	}
	live := !o.web && !a.JSON && o.count == 0 && top.IsTerminal(a.Out)
	if live {
		a.Node.Logger = slog.New(slog.DiscardHandler) // its lines would tear the screen
	}
	node, err := a.Join(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	observer := health.NewObserver(node, a.Health())

	switch {
	case live:
		return top.Live(ctx, observer, o.interval)
	case o.web:
		if !site.Loopback {
			fmt.Fprintln(a.Err, "collage: the page has no password: whoever can reach it sees the cluster's names and figures")
		}
		fmt.Fprintf(a.Out, "watch the cluster at %s (Ctrl-C ends it)\n", site.URL)
	}
	// Under head, the node must still say goodbye, or each peer logs a loss.
	signal.Ignore(syscall.SIGPIPE)
	var frames uint
	for s := range observer.Watch(ctx, o.interval) {
		switch {
		case o.web:
			site.Show(s)
		case a.JSON:
			err = cli.WriteJSON(a.Out, s, false)
		default:
			_, err = fmt.Fprintln(a.Out, top.Plain(s))
		}
		if errno.Is(err, syscall.EPIPE) {
			return nil
		}
		if frames++; err != nil || frames == o.count {
			return err
		}
	}
	return ctx.Err()
}
