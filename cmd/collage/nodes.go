package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/health"
)

func init() { commands = append(commands, nodesCommand) }

type nodeRow struct {
	Name   string            `json:"name"`
	ID     co.ID             `json:"id"`
	Addrs  []string          `json:"addresses"`
	Labels map[string]string `json:"labels"`
	Uptime float64           `json:"uptime_seconds"`
	Peers  int               `json:"peers"`
	Error  string            `json:"error,omitempty"`
}

func nodesCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "nodes",
		Short:   "List the nodes of the cluster",
		Long:    "List every node that the joined one leads to. If one does not answer it is listed too, and the exit code is 1.",
		Example: "  collage nodes --join tcp://head:4242",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return listNodes(cmd.Context(), a) },
	}
}

// listPatience is how long a listing waits for one node.
func listPatience(a *cli.App) time.Duration { return min(cmp.Or(a.Timeout, time.Hour), 2*time.Second) }

func listNodes(ctx context.Context, a *cli.App) error {
	node, err := a.Join(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	members := health.Survey(ctx, node, listPatience(a))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	rows := []nodeRow{}
	for _, m := range members {
		s := m.Stats
		row := nodeRow{Name: s.Name, ID: s.ID, Addrs: append([]string{}, s.Addrs...), Labels: map[string]string{}, Uptime: s.Uptime.Seconds()}
		maps.Copy(row.Labels, s.Labels)
		row.Peers = len(slices.DeleteFunc(s.Peers, func(p co.PeerStats) bool { return p.ID == node.ID() }))
		if m.Err != nil {
			row.Error = m.Err.Error()
		}
		rows = append(rows, row)
	}
	if a.JSON {
		err = cli.WriteJSON(a.Out, rows, true)
	} else {
		err = nodeTable(a, rows)
	}
	return cmp.Or(err, reportUnanswered(a, members))
}

func nodeTable(a *cli.App, rows []nodeRow) error {
	var cells [][]any
	for _, r := range rows {
		var labels []string
		for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
			labels = append(labels, key+"="+r.Labels[key])
		}
		state := []any{strings.Join(r.Addrs, ","), time.Duration(r.Uptime) * time.Second, r.Peers}
		if r.Error != "" {
			state = []any{"(no answer)", "-", "-"}
		}
		cells = append(cells, slices.Concat([]any{r.Name, r.ID.String()[:8]}, state, []any{cmp.Or(strings.Join(labels, ","), "-")}))
	}
	return cli.Table(a.Out, []string{"NAME", "ID", "ADDRESS", "UP", "PEERS", "LABELS"}, cells)
}

// reportUnanswered fails a listing that has gaps.
func reportUnanswered(a *cli.App, members []health.Member) error {
	silent := 0
	for _, m := range members {
		if m.Err != nil {
			silent++
			a.Notef("%s: %v", m.Stats.Name, m.Err)
		}
	}
	if silent > 0 {
		return fmt.Errorf("%d of %d nodes did not answer", silent, len(members))
	}
	return nil
}
