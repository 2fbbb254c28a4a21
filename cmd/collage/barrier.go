package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func init() { commands = append(commands, barrierCommand) }

const (
	meetingPoll  = 10 * time.Millisecond
	meetingGrace = 2 * time.Second // for the last word with the others
)

// A meeting is one script's part in one round.
type meeting struct {
	app    *cli.App
	name   string
	height int
}

func barrierCommand(a *cli.App) *cobra.Command {
	m := meeting{app: a}
	cmd := &cobra.Command{
		Use:   "barrier NAME --height N",
		Short: "Wait until N scripts have come",
		Long: "Wait until N scripts have come to the barrier of that name, in any order.\n" +
			"The one with --listen is the master, and the others join it. A timeout says who came.",
		Example: "  collage barrier ready --height 3 --timeout 5m --listen tcp://:4242     # on one host\n" +
			"  collage barrier ready --height 3 --timeout 5m --join tcp://head:4242   # on two others",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch m.name = args[0]; {
			case m.name == "":
				return cli.Usage("the barrier's name is empty")
			case m.height < 1:
				return cli.Usage("barrier needs --height, the number of scripts that meet: 1 or more")
			case len(a.Node.Listen)+len(a.Node.Join) == 0 && a.Discovery().Cluster == "":
				return cli.Usage("barrier needs --listen on one host, and --join on the others")
			}
			return m.run(cmd.Context())
		},
	}
	cmd.Flags().IntVar(&m.height, "height", 0, "the number `N` of scripts that meet, this one included")
	return cmd
}

func (m *meeting) run(ctx context.Context) error {
	limited, cancel := m.app.Bound(ctx)
	defer cancel()
	node, err := m.app.Start(limited)
	if err != nil {
		return err
	}
	defer node.Close()
	var b *barrier.Barrier
	master := len(m.app.Node.Listen) > 0
	if master {
		b, err = barrier.New(node, m.height, barrier.Name(m.name))
	} else {
		b, err = m.find(limited, node)
	}
	if err != nil {
		return err
	}
	defer b.Close()
	if b.Height() != m.height {
		return cli.Usage("--height is %d here, and %d at the master of %q", m.height, b.Height(), m.name)
	}
	round, err := m.enter(ctx, limited.Done(), b)
	if err != nil {
		return err
	}
	if master {
		m.seeOff(ctx, node, b)
	}
	if m.app.JSON {
		return cli.WriteJSON(m.app.Out, map[string]any{"name": m.name, "entered": round.Entered, "time": round.Time}, false)
	}
	return nil
}

// find maps the barrier. In a script's loop it may first meet the master of the turn before,
// which is about to leave.
func (m *meeting) find(ctx context.Context, node *co.Node) (*barrier.Barrier, error) {
	for tick := time.Tick(meetingPoll); ; <-tick {
		b, err := barrier.Map(ctx, node, object.Named(m.name))
		if err == nil {
			var status barrier.Status
			if status, err = b.Status(ctx); err == nil && !m.spent(node, status) {
				return b, nil
			}
			b.Close()
		}
		if err != nil && (ctx.Err() != nil || !errors.Is(err, object.ErrMasterGone) && !errors.Is(err, co.ErrPeerLost)) {
			return nil, err
		}
	}
}

// spent reports whether a barrier is this command's, and has had its one round.
func (m *meeting) spent(node *co.Node, s barrier.Status) bool {
	return s.Round > 1 && !slices.ContainsFunc(node.Peers(), func(p *co.Peer) bool {
		return p.ID() == s.Master && p.Labels()[cli.ToolLabel] != "barrier"
	})
}

// enter waits for a round. When time is up it asks who came, and only then withdraws.
func (m *meeting) enter(ctx context.Context, timeUp <-chan struct{}, b *barrier.Barrier) (barrier.Round, error) {
	waiting, withdraw := context.WithCancelCause(ctx)
	defer withdraw(nil)
	go func() {
		select {
		case <-timeUp:
			withdraw(&cli.ExitError{Code: cli.TimedOut, Err: fmt.Errorf("barrier %q timed out: %s", m.name, m.whoCame(waiting, b))})
		case <-waiting.Done():
		}
	}()
	for {
		round, err := b.Enter(waiting)
		switch {
		case err == nil:
			return round, nil
		case ctx.Err() != nil:
			return round, ctx.Err()
		case waiting.Err() != nil:
			return round, context.Cause(waiting)
		case !errors.Is(err, barrier.ErrBroken):
			return round, err
		}
		m.app.Notef("%v; waiting for another", err)
	}
}

func (m *meeting) whoCame(ctx context.Context, b *barrier.Barrier) string {
	ctx, cancel := context.WithTimeout(ctx, meetingGrace)
	defer cancel()
	status, err := b.Status(ctx)
	if err != nil {
		return fmt.Sprintf("the master does not say who came: %v", err)
	}
	return fmt.Sprintf("%d of %d came: %s", len(status.Waiting), m.height, strings.Join(participantNames(status.Waiting), ", "))
}

// seeOff keeps the master until the others have taken their release and left.
func (m *meeting) seeOff(ctx context.Context, node *co.Node, b *barrier.Barrier) {
	ctx, cancel := context.WithTimeout(ctx, meetingGrace)
	defer cancel()
	other := func(p barrier.Participant) bool { return p.Node != node.ID() }
	for tick := time.Tick(meetingPoll); ctx.Err() == nil; <-tick {
		if status, err := b.Status(ctx); err != nil || !slices.ContainsFunc(status.Missing, other) {
			return
		}
	}
}
