package barrier

import (
	"container/list"
	"context"
	"errors"
	"math"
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
	serial  uint64               // of a follower's identity
	ready   chan struct{}        // wakes Enter
	pace    poll.Pace            // of Enter
	sleeper node.BlockingSleeper // of all other waits

	mu          sync.Mutex
	entry       directory.Entry // as the master's node has published it
	master      bool
	attachment  attach.Attachment // to the tracker's node
	tracker     toTracker
	trackerPeer *node.Peer
	closed      bool
	end         error     // why the master is gone
	paused      wait.Cond // calls that wait for a congested link, or for a master
	statusCalls list.List // of context.CancelFunc
	heights
	entrance

	mapped       bool  // the application has it
	lost         error // set while a follower has no tracker that it has started with
	search       attach.Search
	joining      directory.Entry // that becomes the entry once it has
	told         *origin         // by that tracker
	trackerRound uint64          // the last that it knew of then
	mirror       *mirror         // a standby's
}

func (s *Service) newParticipant(entry directory.Entry, master bool, role directory.Role) *Participant {
	p := &Participant{service: s, entry: entry, master: master, ready: make(chan struct{}, 1), sleeper: node.BlockingSleeper{Node: s.node}}
	if p.attachment.Role, p.origin = role, noOrigin; role != directory.Plain {
		p.serial = s.serials.Add(1)
	}
	return p
}

// noOrigin is that of a tracker that has told none.
var noOrigin = new(origin)

// bind attaches p to a tracker's node, in place of any other. It has yet to join.
func (p *Participant) bind(ctx context.Context, to directory.Found) error {
	s := p.service
	entry := to.Entry
	var local *driver
	if to.Peer == s.node.Self() {
		var at place
		if local, at = s.find(to.Handle); at.peer != nil {
			to.Peer, to.Handle = at.peer, at.handle
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return net.ErrClosed
	}
	if err := ctx.Err(); err != nil && p.mapped { // a promotion may have ended the search
		return err
	}
	if err := s.participants.Bind(&p.attachment, p, to); err != nil {
		return err
	}
	p.trackerPeer, p.end, p.started, p.joining, p.told, p.trackerRound = to.Peer, nil, false, entry, noOrigin, math.MaxUint64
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
func (p *Participant) Entry() directory.Entry {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.entry
}

// obstacle is why no wait can succeed any more. Like the next two, it is called with p.mu held.
func (p *Participant) obstacle() error {
	switch {
	case p.closed:
		return net.ErrClosed
	case p.lost != nil:
		return nil
	default:
		return p.end
	}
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
	p.keepFollowing()
	p.wakeAll()
}

// MasterLost implements attach.Client.
func (p *Participant) MasterLost(number uint64, err error) { binding{p, number}.ended(err) }

// Close takes the participant out of the barrier, or for the master ends the barrier.
func (p *Participant) Close() {
	p.mu.Lock()
	repeated, master, entry := p.closed, p.master, p.entry
	p.closed = true
	p.search.Stop()
	p.wakeAll()
	p.mu.Unlock()
	if repeated {
		return
	}
	if master {
		p.service.unpublish(entry)
	}
	p.leave(context.Background())
}

// leave ends the binding, unless ctx is that of a search which a promotion has ended.
func (p *Participant) leave(ctx context.Context) {
	p.mu.Lock()
	bound, tracker := p.attachment.Number != 0 && (ctx.Err() == nil || !p.mapped), p.tracker
	if bound {
		p.service.participants.Unbind(&p.attachment)
	}
	p.mu.Unlock()
	if bound {
		tracker.leave()
	}
}

var errNotMaster = errors.New("only the barrier's master can do that: the value that New returned, or one that was promoted")

func (p *Participant) checkMaster() error {
	if !p.master {
		return errNotMaster
	}
	return p.obstacle()
}
