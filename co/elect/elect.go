// Package elect chooses which of several applications is the master. It runs raft among a few nodes, and needs no files.
//
//	election, err := elect.Join(ctx, node, "wall", "app", "standby", "tile-0") // on each of the three
//	term, err := election.Lead(ctx)                                            // on those that can lead
//	master, err := replica.Promote(ctx, term.Epoch())
//
// [Election.StandBy] is Lead for a standby, which has replicas to sync while it waits.
//
// A leader needs a majority of the voters. When its process ends, the next is elected at once. When it freezes or is
// cut off, that takes PeerTimeout. The epoch is what keeps two masters apart meanwhile, so a site that has etcd or
// Kubernetes can take it from there, and do without this package.
package elect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/election/core"
)

// An Election is one node's part in choosing a leader. It is safe for concurrent use.
type Election struct{ voter *voter }

// Join makes the node one of the voters, which are given by node name, in any order. Each gives the same names.
// It waits for none of the others, and connects to each that a peer knows of.
func Join(ctx context.Context, n *co.Node, name string, voters ...string) (*Election, error) {
	sorted := slices.Sorted(slices.Values(voters))
	err := errors.Join(ctx.Err(), check(name, n.Name(), sorted))
	var v *voter
	if err == nil {
		v, err = start(node.Of(n), name, sorted)
	}
	if err != nil {
		return nil, fmt.Errorf("join election %q: %w", name, err)
	}
	return &Election{v}, nil
}

func check(name, self string, voters []string) error {
	if err := directory.CheckName(name); err != nil {
		return err
	}
	for i, voter := range voters {
		if err := errors.Join(directory.CheckName(voter), directory.CheckName(entryName(name, voter))); err != nil {
			return fmt.Errorf("a voter: %w", err)
		}
		if i > 0 && voter == voters[i-1] {
			return fmt.Errorf("two voters have the name %q", voter)
		}
	}
	switch {
	case !slices.Contains(voters, self):
		return fmt.Errorf("the voters %q lack this node, whose name is %q", voters, self)
	case len(voters) > core.MaxVoters:
		return fmt.Errorf("there are %d voters, and may be %d", len(voters), core.MaxVoters)
	default:
		return nil
	}
}

// Lead waits until this node leads, and returns its term. A voter that never calls it only votes.
// If ctx ends first, the error says who leads, or which voters a majority lacks.
//
// It fails at once if another voter has this node's name, or if there is no majority and a voter has another list.
func (e *Election) Lead(ctx context.Context) (*Term, error) {
	term, err := e.voter.lead(ctx)
	if err != nil {
		return nil, fmt.Errorf("lead %q: %w", e.voter.name, err)
	}
	return term, nil
}

// StandBy is [Election.Lead] for a node that has work to do while it waits, such as mapping and syncing its replicas.
// It calls work on the caller's goroutine, with a context that ends when this node is elected. It returns the
// term once work has returned, so the caller can then use what work has written.
//
// If work fails with an error other than its context's, the node no longer waits to lead, and StandBy returns that error.
func (e *Election) StandBy(ctx context.Context, work func(context.Context) error) (term *Term, err error) {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	var asking sync.WaitGroup
	asking.Go(func() {
		defer stop()
		term, err = e.Lead(waiting)
	})
	failure := work(waiting)
	if failure == nil || errors.Is(failure, waiting.Err()) {
		asking.Wait()
		return term, err
	}
	stop()
	if asking.Wait(); term != nil {
		_ = term.Resign(waiting) // which has ended, so this does not wait for a successor
	}
	return nil, failure
}

// Close ends this node's term, if it has one, and its voting.
func (e *Election) Close() error {
	e.voter.Close()
	return nil
}

// A Term is the time for which a node leads.
type Term struct {
	voter *voter
	epoch uint64
	done  chan struct{}
}

// Epoch returns the number to register or promote with. It is higher than that of every earlier term. The epoch of
// the first term, and of the first after most voters have restarted, is at least the time in milliseconds since
// 1970.
func (t *Term) Epoch() uint64 { return t.epoch }

// Done is closed when this node can no longer be sure that it leads.
func (t *Term) Done() <-chan struct{} { return t.done }

// Resign ends the term, and hands over to a node that waits in Lead. It returns once that one leads,
// or at once if none waits. The node goes on voting.
func (t *Term) Resign(ctx context.Context) error {
	v := t.voter
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.term != t {
		return nil
	}
	v.resigning++
	defer func() { v.resigning--; v.want() }()
	v.want()
	v.core.Resign(time.Now())
	for v.update(); !v.closed && v.core.Awaited(); {
		if err := v.changed.Wait(ctx, &v.mu, nil); err != nil {
			return fmt.Errorf("resign from %q: %s: %w", v.name, v.core.Why(), err)
		}
	}
	return nil
}
