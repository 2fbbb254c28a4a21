package replication

import (
	"context"
	"fmt"
	"net"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/transport/poll"
)

// A Proposer is a Target that the application changes.
type Proposer interface {
	// Propose appends those changes, if there are any since the last that were accepted, and says how.
	Propose(out *buffer.Buffer, mayMerge bool) (changed, merge bool, err error)
	// Concluded tells whether the master's node has accepted the last that Propose appended.
	Concluded(accepted bool) error
}

// An outgoing proposal is not cancelled with the Commit that made it: nobody would know whether the
// master has it, and the next one could not say what has changed since. That Commit waits for it instead.
type outgoing struct {
	cancel context.CancelFunc
	done   bool
	err    error
}

var proposing poll.Pace

// Commit offers a value's changes to the master, and returns once its node has them.
func (r *Replica) Commit(ctx context.Context, value Proposer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.value.Lock(ctx, &r.mu); err != nil {
		return err
	}
	defer r.value.Unlock()
	if r.proposal != nil {
		// If that one was refused, its changes are part of this one.
		if _, err := r.conclude(ctx, value); err != nil {
			return err
		}
	}
	if err := r.usable(); err != nil {
		return err
	}
	if r.core.Restarted() {
		return fmt.Errorf("%w: another object has this name now; sync first", fault.ErrMasterGone)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	master := r.found() // a follower may get another meanwhile
	request := buffer.Copy(wire.Fields{}.Uint(master.Handle))
	defer request.Release()
	mayMerge := master.Peer.Supports(wire.FeatureMerge)
	var changed, merge bool
	var err error
	if unlocked(&r.mu, func() { changed, merge, err = value.Propose(request, mayMerge) }); err != nil || !changed {
		return err
	}
	r.send(master.Peer, request, merge)
	refusal, err := r.conclude(ctx, value)
	if err != nil {
		return err
	}
	return refusal
}

func (r *Replica) send(master *node.Peer, request *buffer.Buffer, merge bool) {
	name := proposeCommand
	if merge {
		name = mergeCommand
	}
	ctx, cancel := context.WithCancel(context.Background()) // the end of the link or the node ends the call too
	p := &outgoing{cancel: cancel}
	r.proposal = p
	request.Retain()
	go func() {
		defer cancel()
		defer request.Release()
		result, err := command.Of(r.service.node).Call(ctx, master, name, request, &proposing)
		result.Release()
		r.mu.Lock()
		defer r.mu.Unlock()
		p.done, p.err = true, attach.Explain(master, err)
		r.arrival.Broadcast()
	}()
}

// conclude waits for the outcome of the last proposal, and tells the value.
func (r *Replica) conclude(ctx context.Context, value Proposer) (refusal, err error) {
	p := r.proposal
	for !p.done && !r.core.Closed() && err == nil {
		err = r.arrival.Wait(ctx, &r.mu, nil)
	}
	if r.core.Closed() {
		p.cancel()
		err = net.ErrClosed
	}
	if err != nil {
		return nil, err
	}
	r.proposal = nil
	unlocked(&r.mu, func() { err = value.Concluded(p.err == nil) })
	return p.err, err
}
