package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/health"
	"github.com/collage/collage/object"
)

func init() { commands = append(commands, objectsCommand) }

type objectListing struct {
	Objects  []listedObject  `json:"objects"`
	Barriers []listedBarrier `json:"barriers"`
}

type listedRef struct {
	Name    string         `json:"name"`
	ID      object.ID      `json:"id"`
	Node    string         `json:"node"`
	Version object.Version `json:"version"`
	health.Failover
}

type listedObject struct {
	listedRef
	Oldest   object.Version  `json:"oldest"`
	Size     int64           `json:"bytes"`
	Replicas []listedReplica `json:"replicas"`
}

type listedReplica struct {
	Node    string         `json:"node"`
	Version object.Version `json:"version"`
	Lag     uint64         `json:"lag"`
	Dropped bool           `json:"dropped"`
	Silent  bool           `json:"silent"`
}

type listedBarrier struct {
	listedRef
	Height   int      `json:"height"`
	Round    uint64   `json:"round"`
	Waiting  []string `json:"waiting"`
	Missing  []string `json:"missing"`
	Unmapped int      `json:"unmapped"` // members that the height counts, and that are not there at all
}

func objectsCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "objects",
		Short: "List the objects and barriers of the cluster",
		Long: "List the objects and barriers of every node. LAG is how many versions the slowest replica is behind.\n" +
			"EPOCH and STANDBYS appear once a master has either, or two masters have one name and one epoch.",
		Example: "  collage objects --join tcp://head:4242",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return listObjects(cmd.Context(), a) },
	}
}

func listObjects(ctx context.Context, a *cli.App) error {
	node, err := a.Join(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	members := health.Survey(ctx, node, listPatience(a))
	parts := make([]objectListing, len(members))
	asking, cancel := context.WithTimeout(ctx, listPatience(a))
	defer cancel()
	var asked sync.WaitGroup
	for i, m := range members {
		if m.Err == nil {
			asked.Go(func() { members[i].Err = parts[i].fill(asking, m.Peer) })
		}
	}
	if asked.Wait(); ctx.Err() != nil {
		return ctx.Err()
	}
	all := objectListing{[]listedObject{}, []listedBarrier{}}
	for _, part := range parts {
		all.Objects, all.Barriers = append(all.Objects, part.Objects...), append(all.Barriers, part.Barriers...)
	}
	masters := health.Masters{}
	for i, o := range all.Objects {
		masters.Add(o.Name, &all.Objects[i].Failover)
	}
	for i, b := range all.Barriers {
		masters.Add(b.Name, &all.Barriers[i].Failover)
	}
	if a.JSON {
		err = cli.WriteJSON(a.Out, all, true)
	} else {
		err = all.print(a)
	}
	return cmp.Or(err, reportUnanswered(a, members))
}

func (l *objectListing) fill(ctx context.Context, p *co.Peer) error {
	listed := func(r object.Ref, f health.Failover) listedRef {
		return listedRef{r.Name, r.ID, p.Name(), r.Version, f}
	}
	objects, err := object.ListPeer(ctx, p)
	if err != nil {
		return err
	}
	for _, o := range objects {
		replicas := []listedReplica{}
		for _, r := range o.Replicas {
			replicas = append(replicas, listedReplica{r.Name, r.Version, r.Lag, r.Dropped, r.Silent})
		}
		l.Objects = append(l.Objects, listedObject{listed(o.Ref, health.ObjectFailover(o)), o.Oldest, o.Size, replicas})
	}
	barriers, err := barrier.ListPeer(ctx, p)
	for _, b := range barriers {
		l.Barriers = append(l.Barriers, listedBarrier{
			listed(b.Ref, health.BarrierFailover(b)), b.Height, b.Round, participantNames(b.Waiting), missingFrom(b),
			max(b.Height-health.Mapped(b), 0),
		})
	}
	return err
}

// missingFrom names those for whom a barrier waits in vain, and not those who are at work on a frame.
func missingFrom(status barrier.Status) []string {
	judged, names := health.JudgeBarrier(status, "", nil), []string{}
	for _, m := range judged.Members {
		if m.Blamed && (m.State == "out" || judged.Verdict.Level == health.Stuck) {
			names = append(names, m.Name)
		}
	}
	return names
}

func participantNames(participants []barrier.Participant) []string {
	names := []string{}
	for _, p := range participants {
		names = append(names, p.Name)
	}
	slices.Sort(names)
	return names
}

// String is what get and watch take.
func (r listedRef) String() string {
	if r.Name == "" {
		return object.Ref{ID: r.ID}.String()
	}
	return object.Named(r.Name).String()
}

func (o listedObject) lag() string {
	if len(o.Replicas) == 0 {
		return "-"
	}
	last := slices.MaxFunc(o.Replicas, func(a, b listedReplica) int { return cmp.Compare(a.Lag, b.Lag) })
	switch {
	case last.Dropped:
		return fmt.Sprintf("%d (%s, dropped)", last.Lag, last.Node)
	case last.Silent:
		return fmt.Sprintf("%d (%s, silent)", last.Lag, last.Node)
	case last.Lag > 0:
		return fmt.Sprintf("%d (%s)", last.Lag, last.Node)
	}
	return "0"
}

// printMasters adds the columns on failover if they tell anything. Each row starts with a listedRef.
func printMasters(a *cli.App, header []string, rows [][]any) error {
	if slices.ContainsFunc(rows, func(row []any) bool { return row[0].(listedRef).Tells() }) {
		header = append(header, "EPOCH", "STANDBYS")
		for i, row := range rows {
			epoch, standbys := row[0].(listedRef).Cells()
			rows[i] = append(row, epoch, standbys)
		}
	}
	return cli.Table(a.Out, header, rows)
}

func (l *objectListing) print(a *cli.App) error {
	var objects, barriers [][]any
	for _, o := range l.Objects {
		objects = append(objects, []any{o.listedRef, o.Node, o.Version, cli.Bytes(float64(o.Size)), len(o.Replicas), o.lag()})
	}
	for _, b := range l.Barriers {
		missing := slices.Clone(b.Missing)
		if b.Unmapped > 0 {
			missing = append(missing, fmt.Sprintf("(%d not mapped)", b.Unmapped))
		}
		barriers = append(barriers, []any{b.listedRef, b.Node, b.Version, b.Height, b.Round, len(b.Waiting), cmp.Or(strings.Join(missing, ", "), "-")})
	}
	err := printMasters(a, []string{"OBJECT", "NODE", "VERSION", "SIZE", "REPLICAS", "LAG"}, objects)
	if err != nil || len(barriers) == 0 {
		return err
	}
	fmt.Fprintln(a.Out)
	return printMasters(a, []string{"BARRIER", "NODE", "VERSION", "HEIGHT", "ROUND", "WAITING", "MISSING"}, barriers)
}
