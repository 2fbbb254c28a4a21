package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func init() { commands = append(commands, watchCommand) }

type objectWatch struct {
	selection
	count                  uint
	latest, outlive, timed bool

	value   any
	shown   object.Ref
	printed uint
}

func watchCommand(a *cli.App) *cobra.Command {
	w := new(objectWatch)
	cmd := w.attach(a, &cobra.Command{
		Use:   "watch NAME [FIELD]",
		Short: "Print each version of an object",
		Long: "Print each version of an object, or of one field of it, on a line of its own.\n" +
			"It never holds the master up. When the master goes, the exit code is 1, unless --follow is given.",
		Example: "  collage watch frame Camera --join tcp://head:4242\n  collage watch settings --json --count 2",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			node, err := a.Join(ctx)
			if err != nil {
				return err
			}
			defer node.Close()
			if err = w.run(ctx, node); ctx.Err() != nil && w.count == 0 && w.printed > 0 {
				return nil // Ctrl-C is how it ends
			}
			return err
		},
	})
	cmd.Flags().UintVar(&w.count, "count", 0, "end after `N` versions, the present one included")
	cmd.Flags().BoolVar(&w.latest, "latest", false, "skip to the newest version each time, for a slow link")
	cmd.Flags().BoolVar(&w.outlive, "follow", false, "wait for the next master after a restart or a failover")
	cmd.Flags().BoolVar(&w.timed, "time", false, "begin each line with the time at which the version came")
	return cmd
}

func (w *objectWatch) run(ctx context.Context, node *co.Node) error {
	err := w.follow(ctx, node)
	if errors.Is(err, object.ErrType) && !w.latest {
		w.app.Notef("the master packs its changes, so versions may be skipped")
		w.latest, w.ref = true, w.ref.At(object.Head)
		err = w.follow(ctx, node)
	}
	if errors.Is(err, object.ErrMasterGone) && w.printed > 0 {
		return fmt.Errorf("after version %d: %w", w.shown.Version, err)
	}
	return err
}

func (w *objectWatch) follow(ctx context.Context, node *co.Node) error {
	var options []object.MapOption
	if w.latest {
		options = append(options, object.Latest())
	}
	if w.outlive {
		options = append(options, object.Follow())
	}
	finding, cancel := w.app.Bound(ctx)
	defer cancel()
	replica, err := object.Map(finding, node, w.ref, &w.value, options...)
	if err != nil {
		return err
	}
	defer replica.Close()
	w.ref = replica.Ref()
	for err == nil {
		if err := w.print(replica.Ref()); err != nil || w.printed == w.count {
			return err
		}
		if err := ctx.Err(); err != nil { // Sync does not look while versions are queued
			return err
		}
		if err = w.next(ctx, replica); errors.Is(err, object.ErrGone) {
			w.app.Notef("fell behind after version %d, and skips to the newest", w.shown.Version)
			_, err = replica.Sync(ctx, object.Newest)
		}
	}
	return err
}

// next tells of a wait for a master that is longer than a failover's.
func (w *objectWatch) next(ctx context.Context, replica *object.Replica) error {
	for w.outlive {
		short, cancel := context.WithTimeout(ctx, time.Second)
		_, err := replica.Sync(short, object.Next)
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if !replica.HasMaster() {
			w.app.Notef("the master has gone after version %d; waiting for the next", w.shown.Version)
			break
		}
	}
	_, err := replica.Sync(ctx, object.Next)
	return err
}

func (w *objectWatch) print(ref object.Ref) error {
	if ref == w.shown {
		return nil
	}
	version, came := ref.Version, ""
	if w.timed {
		came = time.Now().Format("2006-01-02T15:04:05.000Z07:00")
	}
	if w.printed > 0 && ref.ID != w.shown.ID {
		w.app.Notef("the master was restarted, and counts its versions anew")
	}
	value, err := w.of(w.value)
	if _, missing := errors.AsType[*cli.ExitError](err); missing && w.printed > 0 {
		w.app.Notef("version %d: %v", version, err) // it may come back; until then it is null
	} else if err != nil {
		return err
	}
	w.shown = ref
	w.printed++
	if w.app.JSON {
		return cli.WriteJSON(w.app.Out, struct {
			Time    string         `json:"time,omitempty"`
			Version object.Version `json:"version"`
			Value   any            `json:"value"`
		}{came, version, value}, false)
	}
	fmt.Fprint(w.app.Out, strings.TrimPrefix(fmt.Sprintf("%s %d ", came, version), " "))
	return cli.WriteJSON(w.app.Out, value, false)
}
