package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/record"
)

func init() { commands = append(commands, recordCommand) }

type recordOptions struct {
	record.Config
	out      string
	force    bool
	duration time.Duration
}

func recordCommand(a *cli.App) *cobra.Command {
	var o recordOptions
	cmd := &cobra.Command{
		Use:   "record NAME... --out FILE",
		Short: "Record the versions of objects, for replay",
		Long: "Record a snapshot of each object and then its changes, until Ctrl-C or until their masters have gone.\n\n" +
			"Name first the object whose versions are the frames, and also all that it refers to. One NAME may be the\n" +
			"barrier that the tiles swap on; by default that is the only one on the first object's node.",
		Example:           "  collage record frame mesh --out show.rec --join tcp://head:4242",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.CompleteNames(math.MaxInt),
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, arg := range args {
				ref, err := parseRef(arg)
				if err != nil {
					return cli.Usage("%w", err)
				}
				o.Objects = append(o.Objects, ref)
			}
			return o.run(cmd.Context(), a)
		},
	}
	cmd.Flags().StringVarP(&o.out, "out", "o", "", "`file` to write, or - for standard output")
	cmd.Flags().BoolVar(&o.force, "force", false, "replace the file if it exists")
	cmd.Flags().BoolVar(&o.Follow, "follow", false, "go on through restarts and failovers")
	cmd.Flags().DurationVar(&o.duration, "duration", 0, "end after this `time`")
	_ = cmd.MarkFlagRequired("out") // it exists
	return cmd
}

func (o *recordOptions) run(ctx context.Context, a *cli.App) error {
	out, err := a.Create(o.out, o.force)
	if err != nil {
		return err
	}
	defer out.Close()
	node, err := a.Join(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	finding, cancel := a.Bound(ctx)
	defer cancel()
	if err := o.findBarrier(awaitName(finding, node, o.Objects[0])); err != nil {
		return err
	}
	recorder, err := record.Start(finding, node, out, o.Config)
	if err == nil {
		err = out.Keep()
	}
	if err != nil {
		return err
	}
	if o.Barrier.Name == "" {
		a.Notef("recording to %s", o.out)
	} else {
		a.Notef("recording to %s, with barrier %s", o.out, o.Barrier.Name)
	}
	if o.duration > 0 {
		ctx, cancel = context.WithTimeout(ctx, o.duration)
		defer cancel()
	}
	if err = cmp.Or(recorder.Run(ctx), out.Close()); err != nil {
		return &cli.ExitError{Code: cli.Failed, Err: fmt.Errorf("%w; %s plays up to its last whole record", err, o.out)}
	}
	a.Notef("recorded %d versions", recorder.Versions())
	return nil
}

// findBarrier takes one that is named out of the objects.
func (o *recordOptions) findBarrier(all []cli.Holding) error {
	var named, beside []barrier.Status
	for _, h := range all {
		for _, b := range h.Barriers {
			if i := slices.Index(o.Objects, object.Named(b.Ref.Name)); i >= 0 {
				named, o.Objects = append(named, b), slices.Delete(o.Objects, i, i+1)
			}
		}
	}
	if len(named) > 1 || len(o.Objects) == 0 {
		return cli.Usage("a recording has at least one object, and at most one barrier")
	}
	if i := slices.IndexFunc(all, func(h cli.Holding) bool { return h.Has(o.Objects[0]) }); i >= 0 && len(all[i].Barriers) == 1 {
		beside = all[i].Barriers
	}
	if found := append(named, beside...); len(found) > 0 {
		o.Barrier = record.Barrier{Name: found[0].Ref.Name, Height: found[0].Height, Grace: found[0].Grace}
	}
	return nil
}

// awaitName lets a recorder be started before its application. If ctx ends first, the recorder names the fault.
func awaitName(ctx context.Context, node *co.Node, ref object.Ref) []cli.Holding {
	for tick := time.Tick(100 * time.Millisecond); ; <-tick {
		all := cli.Holdings(ctx, node)
		if ctx.Err() != nil || slices.ContainsFunc(all, func(h cli.Holding) bool {
			return h.Has(ref) || slices.ContainsFunc(h.Barriers, func(b barrier.Status) bool { return ref.Name != "" && b.Ref.Name == ref.Name })
		}) {
			return all
		}
	}
}
