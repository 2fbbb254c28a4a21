package main

import (
	"context"
	"errors"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
)

const benchSecret = "a secret that only guards a benchmark's loopback"

// A rank is one of the processes that do a piece of work together. Rank 0 is the master.
type rank[W any] struct {
	Work   W
	Rank   int
	Of     int
	Join   string // what rank 0 has reported
	Secret string
	Shared bool // the nodes may use shared memory
	Follow bool // the replicas and participants outlive their master
	Group  bool // on netlab, the nodes list a multicast group
	Netlab bool // each rank has a host of its own
}

// node starts the rank's node, joined to rank 0's.
func (r rank[W]) node(ctx context.Context) (*co.Node, error) {
	cfg := co.Config{Secret: r.Secret, Insecure: r.Netlab && r.Secret == "", NoSharedMemory: !r.Shared}
	if r.Netlab {
		cfg.Listen = []string{"tcp://" + harness.HostIP(r.Rank+1) + ":0"}
	}
	if r.Group {
		cfg.Listen = append(cfg.Listen, groupAddress)
	}
	if r.Rank > 0 {
		cfg.Join = []string{r.Join}
	}
	n, err := co.Start(ctx, cfg)
	if err == nil && r.Rank > 0 && n.Peers()[0].SharesMemory() != r.Shared {
		return nil, errors.Join(errors.New("the link does not use the transport that the row names"), n.Close())
	}
	return n, err
}

// splitRole is a role in which rank 0 does one thing, and the other ranks another.
func splitRole[W any](
	name string, master, other func(context.Context, *harness.Parent, rank[W]) error,
) harness.Role[rank[W]] {
	return harness.NewRole(name, func(ctx context.Context, parent *harness.Parent, r rank[W]) error {
		if r.Rank == 0 {
			return master(ctx, parent, r)
		}
		return other(ctx, parent, r)
	})
}

// A team starts ranks.
type team struct {
	size   int
	secret string
	netlab bool
	follow bool
	shared bool
	group  bool
	under  func(rank int) []string // a wrapper's command, if set
	first  func(join string) error // if set, it runs before the ranks after 0 start
}

// startRanks starts rank 0, which sends its address first, and then the others.
func startRanks[W any](t *harness.Trial, role harness.Role[rank[W]], tm team, work W) ([]*harness.Child, error) {
	r := rank[W]{Work: work, Of: tm.size, Secret: tm.secret, Netlab: tm.netlab, Follow: tm.follow, Shared: tm.shared, Group: tm.group}
	children := make([]*harness.Child, tm.size)
	for r.Rank = range tm.size {
		switch {
		case tm.netlab:
			children[r.Rank] = role.StartOn(t, r.Rank+1, r)
		case tm.under != nil:
			children[r.Rank] = role.StartUnder(t, tm.under(r.Rank), r)
		default:
			children[r.Rank] = role.Start(t, r)
		}
		if r.Rank == 0 {
			err := children[0].Recv(&r.Join)
			if err == nil && tm.first != nil {
				err = tm.first(r.Join)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return children, nil
}

// startReady is startRanks, and then waits until each rank but the first has sent true.
func startReady[W any](t *harness.Trial, role harness.Role[rank[W]], tm team, work W) ([]*harness.Child, error) {
	children, err := startRanks(t, role, tm, work)
	if err == nil {
		_, err = harness.Gather[bool](children[1:]...)
	}
	return children, err
}

// runRanks returns what each rank finishes with.
func runRanks[R, W any](t *harness.Trial, role harness.Role[rank[W]], tm team, work W) ([]R, error) {
	children, err := startRanks(t, role, tm, work)
	if err != nil {
		return nil, err
	}
	results, err := harness.Gather[R](children...)
	if err != nil {
		return nil, err
	}
	return results, harness.Stop(children...)
}

func tell(v any, children ...*harness.Child) error {
	for _, c := range children {
		if err := c.Send(v); err != nil {
			return err
		}
	}
	return nil
}

// ask has each child send the value that it has ready.
func ask[T any](children ...*harness.Child) ([]T, error) {
	if err := tell("report", children...); err != nil {
		return nil, err
	}
	return harness.Gather[T](children...)
}
