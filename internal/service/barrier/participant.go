package barrier

import (
	"container/list"
	"context"
	"errors"
	"net"
	"sync"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
)

// A Participant is one value that can enter a barrier.
type Participant struct {
	service *Service
	entry   directory.Entry // as the master's node has published it
	master  bool
	ready   chan struct{} // wakes Enter
	pace    poll.Pace     // of Enter
	sleeper node.Rester   // of all other waits

	// Set by bind, and so constant once the application has the participant.
	tracker     toTracker
	trackerPeer *node.Peer

	mu          sync.Mutex
	attachment  attach.Attachment // to the tracker's node
	closed      bool
	end         error     // why the master is gone
	paused      wait.Cond // calls that wait for a congested link
	statusCalls list.List // of context.CancelFunc
	heights
	entrance
}

func (s *Service) newParticipant(entry directory.Entry, master bool) *Participant {
	return &Participant{service: s, entry: entry, master: master, ready: make(chan struct{}, 1), sleeper: node.Rester{Node: s.node}}
}

// bind attaches p to a tracker's node, afresh if it was referred there. It has yet to join.
func (p *Participant) bind(to directory.Found) error {
	s := p.service
	var local *driver
	if to.Peer == s.node.Self() {
		var at place
		if local, at = s.find(to.Handle); at.peer != nil {
			to.Peer, to.Handle = at.peer, at.handle
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := s.participants.Bind(&p.attachment, p, to); err != nil {
		return err
	}
	p.trackerPeer, p.end, p.heights, p.entrance = to.Peer, nil, heights{}, entrance{}
	switch {
	case to.Peer != s.node.Self():
		p.tracker = &remoteTracker{p.attachment.Address, to.Handle}
	case local != nil:
		p.tracker = local.newRegistration(to.Peer, binding{p, p.attachment.Number}, p.master)
	default:
		s.participants.Unbind(&p.attachment)
		return attach.ErrMasterClosed
	}
	return nil
}

// Entry is the barrier's.
func (p *Participant) Entry() directory.Entry { return p.entry }

// obstacle is why no wait can succeed any more. Like the next three, it is called with p.mu held.
func (p *Participant) obstacle() error {
	if p.closed {
		return net.ErrClosed
	}
	return p.end
}

// await waits until done holds or never will. What makes it hold wakes the waits for that number.
func (p *Participant) await(ctx context.Context, w *waits, number uint64, done func() bool) error {
	for !done() {
		if err := p.obstacle(); err != nil {
			return err
		}
		if err := w.wait(ctx, number, &p.mu, p.sleeper); err != nil {
			return err
		}
	}
	return nil
}

func (p *Participant) wakeAll() {
	p.versionWaits.wakeAll()
	p.ticketWaits.wakeAll()
	p.paused.Broadcast()
	wait.Signal(p.ready)
	for e := p.statusCalls.Front(); e != nil; e = e.Next() {
		e.Value.(context.CancelFunc)()
	}
}

func (p *Participant) finish(cause error) {
	if p.end == nil {
		p.end = cause
	}
	if p.master {
		p.service.unpublish(p.entry) // a master may outlive its tracker, and the name is free then
	}
	p.wakeAll()
}

// MasterLost implements attach.Client.
func (p *Participant) MasterLost(number uint64, err error) { binding{p, number}.ended(err) }

// Close takes the participant out of the barrier, or for the master ends the barrier.
func (p *Participant) Close() {
	p.mu.Lock()
	repeated, bound, tracker := p.closed, p.attachment.Number != 0, p.tracker
	p.closed = true
	p.wakeAll()
	p.mu.Unlock()
	if repeated {
		return
	}
	if p.master {
		p.service.unpublish(p.entry)
	}
	if bound {
		tracker.leave()
	}
	p.unbind()
}

func (p *Participant) unbind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.service.participants.Unbind(&p.attachment)
}

var errNotMaster = errors.New("only the value that New returned can do that")

func (p *Participant) checkMaster() error {
	if !p.master {
		return errNotMaster
	}
	return p.obstacle()
}
