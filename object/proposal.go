package object

import (
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/wait"
)

// proposeCommand carries a replica's commit: the master's handle, and a difference.
const proposeCommand = "co:propose"

// proposals are the replica commits that wait for Master.Sync. Master.mu guards them.
type proposals struct {
	queue   []proposal
	bytes   int64
	changed chan struct{} // made by the first call of Changed
}

type proposal struct {
	from *node.Peer
	step
}

func blankLike(into any) (any, error) {
	if _, group := into.(*Group); group {
		return nil, errors.New("a Group can't be Writable")
	}
	return reflect.New(reflect.TypeOf(into).Elem()).Interface(), nil
}

// Commit offers the changes to a [Writable] replica's value to the master, and returns once the
// master's node has them. They become a version if and when the master syncs and commits.
// Past Limits.Backlog of waiting changes, the error is co.ErrOverloaded.
func (r *Replica) Commit(ctx context.Context) error {
	err := r.turn.take(ctx)
	if err == nil {
		defer r.turn.give()
		err = r.propose(ctx)
	}
	if err != nil {
		return fmt.Errorf("commit a replica of %v: %w", r.entry, err)
	}
	return nil
}

func (r *Replica) propose(ctx context.Context) error {
	if !r.config.writable {
		return errors.New("it was not mapped as Writable")
	}
	if err := r.usable(); err != nil {
		return err
	}
	request := buffer.Copy(wire.Fields{}.Uint(r.entry.Handle))
	defer request.Release()
	head := request.Len()
	if changed, err := r.proposed.Diff(request, r.value); err != nil || !changed {
		return err
	}
	result, err := command.Of(r.service.node).Call(ctx, r.peer, proposeCommand, request, &r.pace)
	if result.Release(); err != nil {
		return r.explain(err)
	}
	return r.proposed.Apply(request.B[head:])
}

// usable is why the replica can't talk to its master, or nil.
func (r *Replica) usable() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return net.ErrClosed
	}
	if masterIsGone(r.end) {
		return r.end
	}
	return nil
}

// explain makes the failure of a command to a master that has gone say so.
func (r *Replica) explain(err error) error {
	if r.peer.Err() != nil && errors.Is(err, co.ErrPeerLost) {
		return lost(err)
	}
	return err
}

func (s *service) onProposal(_ context.Context, from *node.Peer, request buffer.Slice, _ *buffer.Buffer) error {
	defer request.Release()
	r := wire.Read(request.Data)
	s.mu.Lock()
	m := s.masters[r.Uint()]
	s.mu.Unlock()
	if m == nil {
		return errMasterClosed
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	p := proposal{from, step{data: buffer.Slice{Data: r.Rest(), Buf: request.Buf}}}
	switch in := &m.proposals; {
	case m.closed:
		return errMasterClosed
	case m.static:
		return errStatic
	case len(in.queue) > 0 && in.bytes+p.cost() > s.node.Config().Limits.Backlog:
		return fmt.Errorf("%w: %d replica commits wait for the master's Sync", co.ErrOverloaded, len(in.queue))
	default:
		request.Retain()
		in.queue, in.bytes = append(in.queue, p), in.bytes+p.cost()
		m.showProposals()
		return nil
	}
}

// Sync applies replicas' commits to the master's value, in the order that they came, and returns
// how many. With Next it waits for one; with Head it takes all that have come, without waiting.
// They reach the replicas with the next Commit. One that does not fit the value is dropped, with an error.
func (m *Master) Sync(ctx context.Context, v Version) (applied int, err error) {
	if v != Next && v != Head {
		return 0, fmt.Errorf("sync %v: a master syncs to Next or Head, as replica commits have no versions", m.entry)
	}
	if err = m.turn.take(ctx); err == nil {
		defer m.turn.give()
		applied, err = m.applyProposals(ctx, v == Next)
	}
	if err != nil {
		err = fmt.Errorf("sync %v: %w", m.entry, err)
	}
	return applied, err
}

func (m *Master) applyProposals(ctx context.Context, one bool) (applied int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.showProposals()
	in := &m.proposals
	for one && len(in.queue) == 0 && !m.closed && err == nil {
		m.mu.Unlock()
		err = m.service.node.Wait(ctx, m.ready, &m.pace)
		m.mu.Lock()
	}
	for left := len(in.queue); err == nil && left > 0 && !m.closed && (!one || applied == 0); left-- {
		p := in.queue[0]
		in.queue[0], in.queue, in.bytes = proposal{}, in.queue[1:], in.bytes-p.cost()
		m.mu.Unlock()
		if err = m.plan.Patch(p.data.Data, m.value); err == nil {
			applied++
		} else {
			err = fmt.Errorf("the commit from %v: %w", p.from, err)
		}
		p.data.Release()
		m.mu.Lock()
	}
	if m.closed {
		return applied, net.ErrClosed
	}
	return applied, err
}

// Changed is ready when Sync has a replica's commit to apply.
func (m *Master) Changed() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.proposals.changed == nil {
		m.proposals.changed = make(chan struct{}, 1)
	}
	m.showProposals()
	return m.proposals.changed
}

func (m *Master) showProposals() {
	pending := len(m.proposals.queue) > 0 || m.closed
	if pending {
		wait.Signal(m.ready)
	}
	show(m.proposals.changed, pending)
}

func (p *proposals) drop() {
	for _, waiting := range p.queue {
		waiting.data.Release()
	}
	p.queue, p.bytes = nil, 0
}
