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
	"github.com/collage/collage/internal/wait"
)

// These commands carry a replica's commit: the master's handle, and then a difference or, for a master
// that has wire.FeatureMerge, a proposal.
const (
	proposeCommand = "co:propose"
	mergeCommand   = "co:merge"
)

// A Proposal is a replica's commit.
type Proposal struct {
	From  *node.Peer
	Data  buffer.Slice
	Merge bool // Data is for codec's Merge, not for its Patch
}

func (p Proposal) cost() int64 { return int64(len(p.Data.Data)) + 128 }

// proposals are those that wait for Master.Sync.
type proposals struct {
	queue []Proposal
	bytes int64
	news  chan struct{} // made by the first call of Changed
}

func (s *Service) proposalHandler(merge bool) command.Handler {
	return func(_ context.Context, from *node.Peer, request buffer.Slice, _ *buffer.Buffer) error {
		defer request.Release()
		r := wire.Read(request.Data)
		s.mu.Lock()
		m := s.masters[r.Uint()]
		s.mu.Unlock()
		if m == nil {
			return attach.ErrMasterClosed
		}
		return m.addProposal(Proposal{from, buffer.Slice{Data: r.Rest(), Buf: request.Buf}, merge})
	}
}

func (m *Master) addProposal(p Proposal) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch in := &m.proposals; {
	case m.closed:
		return m.farewell()
	case m.settings.Static:
		return errStatic
	case len(in.queue) > 0 && in.bytes+p.cost() > m.service.node.Config().Limits.Backlog:
		return fmt.Errorf("%w: %d replica commits wait for the master's Sync", fault.ErrOverloaded, len(in.queue))
	default:
		p.Data.Retain()
		in.queue, in.bytes = append(in.queue, p), in.bytes+p.cost()
		m.showProposals()
		m.changed.Broadcast()
		return nil
	}
}

// Sync passes the proposals that have come to apply, or with one waits for a single one, and counts them.
func (m *Master) Sync(ctx context.Context, one bool, apply func(Proposal) error) (applied int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.value.Lock(ctx, &m.mu); err != nil {
		return 0, err
	}
	defer m.value.Unlock()
	defer m.showProposals()
	in := &m.proposals
	left := len(in.queue)
	if one {
		left, err = 1, m.await(ctx, func() bool { return len(in.queue) > 0 })
	}
	for ; err == nil && left > 0 && !m.closed; left-- {
		p := in.queue[0]
		in.queue[0], in.queue, in.bytes = Proposal{}, in.queue[1:], in.bytes-p.cost()
		if unlocked(&m.mu, func() { err = apply(p) }); err == nil {
			applied++
		}
		p.Data.Release()
	}
	if m.closed {
		return applied, m.whyClosed()
	}
	return applied, err
}

// Changed is ready when Sync has a proposal to apply.
func (m *Master) Changed() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.proposals.news == nil {
		m.proposals.news = make(chan struct{}, 1)
	}
	m.showProposals()
	return m.proposals.news
}

func (m *Master) showProposals() { wait.Show(m.proposals.news, len(m.proposals.queue) > 0 || m.closed) }

func (m *Master) dropProposals() {
	for _, p := range m.proposals.queue {
		p.Data.Release()
	}
	m.proposals.queue, m.proposals.bytes = nil, 0
	m.showProposals()
}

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
