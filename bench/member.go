package main

import (
	"context"
	"fmt"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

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
		node, err := r.node(ctx)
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
			err = m.join(ctx, value, r.Follow)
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

func (m *member) join(ctx context.Context, value any, follow bool) (err error) {
	var objectOptions []object.MapOption
	var barrierOptions []barrier.MapOption
	if follow {
		objectOptions, barrierOptions = append(objectOptions, object.Follow()), append(barrierOptions, barrier.Follow())
	}
	if m.replica, err = object.Map(ctx, m.node, object.Named("value"), value, objectOptions...); err == nil {
		m.swap, err = barrier.Map(ctx, m.node, object.Named("swap"), barrierOptions...)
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
