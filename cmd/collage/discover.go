package main

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/discovery"
)

func init() { commands = append(commands, discoverCommand) }

func discoverCommand(a *cli.App) *cobra.Command {
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "discover",
		Short: "List the nodes that are announced on this network",
		Long: "List the nodes that are announced by mDNS: those of --cluster, or else all.\n" +
			"It connects to none and needs no secret, so the list is only what they claim.\n" +
			"The exit code is 3 if there are none.",
		Example: "  collage discover\n  collage discover --cluster wall --cluster-interface eth0 --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wait <= 0 {
				return cli.Usage("--wait must be positive, as in --wait 2s")
			}
			b, err := discovery.Browse(a.Discovery())
			if err != nil {
				return err
			}
			defer b.Close()
			ctx, cancel := a.Bound(cmd.Context())
			defer cancel()
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			return printDiscovered(a, b.Nodes())
		},
	}
	cmd.Flags().DurationVar(&wait, "wait", 1500*time.Millisecond, "how long to collect answers, within --timeout")
	return cmd
}

type discoveredNode struct {
	Cluster string            `json:"cluster"`
	ID      co.ID             `json:"id"`
	Name    string            `json:"name"`
	Addrs   []string          `json:"addresses"`
	Labels  map[string]string `json:"labels"`
}

func printDiscovered(a *cli.App, nodes []discovery.Node) (err error) {
	var rows [][]any
	list := []discoveredNode{}
	for _, n := range nodes {
		list = append(list, discoveredNode(n))
		var labels []string
		for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
			labels = append(labels, key+"="+n.Labels[key])
		}
		rows = append(rows, []any{n.Cluster, n.Name, n.ID, strings.Join(n.Addrs, ","), strings.Join(labels, ",")})
	}
	if a.JSON {
		err = cli.WriteJSON(a.Out, list, true)
	} else if len(rows) > 0 {
		err = cli.Table(a.Out, []string{"CLUSTER", "NAME", "ID", "ADDRESSES", "LABELS"}, rows)
	}
	if err == nil && len(nodes) == 0 {
		err = &cli.ExitError{Code: cli.NotFound, Err: errors.New("no node is announced; a program does that with discovery.Announce, and UDP port 5353 must be open")}
	}
	return err
}
