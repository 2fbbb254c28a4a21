package replication

import (
	"context"
	"fmt"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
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
