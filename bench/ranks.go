package main

import (
	"context"
	"fmt"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

const benchSecret = "a secret that only guards a benchmark's loopback"

// A rank is one of the processes that do a piece of work together. Rank 0 is the master.
type rank[W any] struct {
	Work   W
	Rank   int
	Of     int
	Join   string // what rank 0 has reported
	Secret string
	Netlab bool // each rank has a host of its own
}

// A team starts ranks.
type team struct {
	size   int
	secret string
	netlab bool
	under  func(rank int) []string // a wrapper's command, if set
}

// startRanks starts rank 0, which sends its address first, and then the others.
func startRanks[W any](t *harness.Trial, role harness.Role[rank[W]], tm team, work W) ([]*harness.Child, error) {
	r := rank[W]{Work: work, Of: tm.size, Secret: tm.secret, Netlab: tm.netlab}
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
			if err := children[0].Recv(&r.Join); err != nil {
				return nil, err
			}
		}
	}
	return children, nil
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

// A member is a rank's node, with its part in one barrier and one object.
type member struct {
	node    *co.Node
	swap    *barrier.Barrier
	master  *object.Master  // on rank 0
	replica *object.Replica // on the others

	of     int
	rounds uint64
}

// nodeRole is a role that starts a member. Its object is the value that fresh returns.
func nodeRole[W, V any](
	name string, fresh func(rank[W]) *V, run func(context.Context, *harness.Parent, rank[W], *member, *V) error,
) harness.Role[rank[W]] {
	return harness.NewRole(name, func(ctx context.Context, parent *harness.Parent, r rank[W]) error {
		cfg := co.Config{Secret: r.Secret, Insecure: r.Netlab && r.Secret == ""}
		if r.Netlab {
			cfg.Listen = []string{"tcp://" + harness.HostIP(r.Rank+1) + ":0"}
		}
		if r.Rank > 0 {
			cfg.Join = []string{r.Join}
		}
		node, err := co.Start(ctx, cfg)
		if err != nil {
			return err
		}
		defer node.Close()
		m, value := &member{node: node, of: r.Of}, fresh(r)
		if r.Rank == 0 {
			if err = m.publish(value); err == nil {
				err = parent.Send(node.Addr())
			}
		} else {
			err = m.follow(ctx, value)
		}
		if err != nil {
			return err
		}
		return run(ctx, parent, r, m, value)
	})
}

// zero is for a nodeRole whose object starts empty.
func zero[V, W any](rank[W]) *V { return new(V) }

func (m *member) publish(value any) (err error) {
	if m.master, err = object.Register(m.node, value, object.Name("value")); err == nil {
		m.swap, err = barrier.New(m.node, m.of, barrier.Name("swap"))
	}
	return err
}

func (m *member) follow(ctx context.Context, value any) (err error) {
	if m.replica, err = object.Map(ctx, m.node, object.Named("value"), value); err == nil {
		m.swap, err = barrier.Map(ctx, m.node, object.Named("swap"))
	}
	return err
}

// enter checks that the round is the next one, and full.
func (m *member) enter(ctx context.Context) error {
	round, err := m.swap.Enter(ctx)
	if m.rounds++; err == nil && (round.Number != m.rounds || round.Entered != m.of) {
		return fmt.Errorf("released as number %d, with %d entered", round.Number, round.Entered)
	}
	return err
}

// share commits on the master, and syncs to that version on the others.
func (m *member) share(ctx context.Context) (err error) {
	if m.master != nil {
		_, err = m.master.Commit(ctx)
	} else {
		_, err = m.replica.Sync(ctx, object.Next)
	}
	return err
}

// stamp gives every byte of p a value that differs from the one for number-1.
func stamp(p []byte, number int) {
	for i := range p {
		p[i] = byte(number + i)
	}
}

func checkStamp(p []byte, number int) error {
	for i := range p {
		if p[i] != byte(number+i) {
			return fmt.Errorf("message %d: %w", number, errWrongBytes)
		}
	}
	return nil
}
