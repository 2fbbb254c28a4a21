package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object/record"
)

func init() { commands = append(commands, replayCommand) }

type replay struct {
	record.PlayConfig
	app        *cli.App
	speed      float64
	step, hold bool
	replicas   int // negative for the barrier's tiles

	player *record.Player
	node   *co.Node
}

func replayCommand(a *cli.App) *cobra.Command {
	r := &replay{app: a}
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Be the master of a recording's objects",
		Long: "Be the master of a recording's objects, with their names, ids and versions, and show each frame on its barrier.\n" +
			"With a barrier it first waits for the tiles, for at most --timeout. FILE may be - for standard input.",
		Example: "  collage replay show.rec --listen tcp://:4242\n  collage replay show.rec --from 1200 --speed 0.25 --hold",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch given := cmd.Flags().Changed; {
			case !(r.speed >= 0) || math.IsInf(r.speed, 0):
				return cli.Usage("--speed %v: want a factor, or 0 for no pauses", r.speed)
			case r.step && args[0] == "-":
				return cli.Usage("--step reads standard input, so the recording has to be a file")
			case r.replicas < 0 || r.Keep < 0:
				return cli.Usage("--replicas and --keep can't be negative")
			case !given("replicas"):
				r.replicas = -1
			}
			if err := r.run(cmd.Context(), args[0]); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil // Ctrl-C is one way to end it
		},
	}
	f := cmd.Flags()
	f.Float64Var(&r.speed, "speed", 1, "`factor` on the recorded pace; 0 is as fast as the tiles follow")
	f.Uint64Var((*uint64)(&r.From), "from", 0, "`version` of the first object to start at")
	f.BoolVar(&r.step, "step", false, "play one version for each line on standard input")
	f.BoolVar(&r.hold, "hold", false, "keep serving the last version, until Ctrl-C")
	f.IntVar(&r.replicas, "replicas", 0, "`number` of replicas to wait for before playing (default: the barrier's tiles)")
	f.IntVar(&r.Keep, "keep", 8, "`number` of past versions that stay mappable")
	f.Uint64Var(&r.Epoch, "epoch", 0, "the masters' `epoch`, for tiles that have followed an elected application")
	cmd.MarkFlagsMutuallyExclusive("step", "speed")
	a.AddOperateFlags(cmd)
	return cmd
}

func (r *replay) run(ctx context.Context, path string) error {
	file, err := cli.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if r.player, err = record.Open(cli.Interruptible(ctx, file), r.PlayConfig); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer r.player.Close()
	if r.node, err = r.app.Start(ctx); err != nil {
		return err
	}
	defer r.node.Close()
	stop, err := r.app.Operate(r.node)
	defer stop()
	if err == nil {
		err = r.begin(ctx)
	}
	if err != nil {
		return err
	}
	if err = r.play(ctx); errors.Is(err, record.ErrCutShort) {
		r.app.Notef("%s: %v; its recorder may have been killed", path, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := r.print("played"); err != nil || !r.hold {
		return err
	}
	<-ctx.Done()
	return nil
}

func (r *replay) begin(ctx context.Context) error {
	for _, h := range cli.Holdings(ctx, r.node) {
		for _, ref := range r.player.Refs() {
			if h.Has(ref) {
				return fmt.Errorf("%s is the master of %q: stop it first, or replay to tiles of your own with --listen", h.Node, ref.Name)
			}
		}
	}
	if err := r.player.Serve(r.node); err != nil {
		return err
	}
	if err := r.print("serving"); err != nil {
		return err
	}
	needed := r.replicas >= 0
	if !needed {
		r.replicas = r.player.Barrier().Height - 1
	}
	if r.replicas > 0 {
		r.app.Notef("waiting for %d replicas; --replicas changes that", r.replicas)
	}
	waiting, cancel := r.app.Bound(ctx)
	defer cancel()
	err := r.player.WaitForReplicas(waiting, r.replicas)
	if errors.Is(err, context.DeadlineExceeded) && !needed {
		r.app.Notef("not all have come; playing without them")
		return nil
	} else if err != nil {
		return fmt.Errorf("wait for %d replicas: %w", r.replicas, err)
	}
	return nil
}

func (r *replay) play(ctx context.Context) error {
	if !r.step {
		return r.player.Play(ctx, r.speed)
	}
	r.app.Notef("Enter plays the next version")
	lines := bufio.NewScanner(cli.Interruptible(ctx, os.Stdin))
	for lines.Scan() {
		if err := r.player.Step(ctx); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := r.print("serving"); err != nil {
			return err
		}
	}
	return lines.Err()
}

func (r *replay) print(state string) error {
	ref, at := r.player.Refs()[0], r.player.Time()
	if r.app.JSON {
		return cli.WriteJSON(r.app.Out, map[string]any{
			"state": state, "name": ref.Name, "id": ref.ID, "version": ref.Version, "seconds": at.Seconds(), "address": r.node.Addr(),
		}, false)
	}
	_, err := fmt.Fprintln(r.app.Out, cli.Safe(fmt.Sprintf("%s %s version %d (%v) at %s", state, ref.Name, ref.Version, at.Round(time.Millisecond), r.node.Addr())))
	return err
}
