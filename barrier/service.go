package barrier

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/object"
)

// maxSeats bounds the participants of other nodes in all of this node's barriers.
const maxSeats = 1 << 20

// A service is the trackers and participants on one node. Nothing is called with its lock held.
type service struct {
	node       *node.Node
	stuckAfter time.Duration

	mu           sync.Mutex
	closed       bool
	hosts        map[uint64]*host  // by handle
	seats        map[address]*seat // other nodes' participants
	participants map[uint64]*Barrier
	delegated    map[uint64]place // by handle: the trackers of this node's masters, where they are not here
	lastNumber   uint64
}

func init() { node.Provide(wire.Barriers, newService) }

func newService(n *node.Node) node.Service {
	s := &service{
		node: n, stuckAfter: node.WarnAfter,
		hosts: map[uint64]*host{}, seats: map[address]*seat{}, participants: map[uint64]*Barrier{}, delegated: map[uint64]place{},
	}
	s.NodeStarted()
	return s
}

func serviceOf(n *node.Node) *service { return n.Service(wire.Barriers).(*service) }

func (s *service) newHost(entry directory.Entry, master *node.Peer, height int, grace time.Duration) (*host, error) {
	h := &host{service: s, entry: entry, master: master, grace: grace, height: height, seats: map[*seat]struct{}{}}
	h.graceAlarm.ring, h.stuckAlarm.ring = h.ring, h.reportStuck
	h.tracker = tracker.New(height, grace, h)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, node.ErrClosed
	}
	s.hosts[entry.Handle] = h
	return h, nil
}

func (s *service) dropHost(h *host) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.hosts, h.entry.Handle)
}

// newParticipant returns a Barrier that has yet to join.
func (s *service) newParticipant(at directory.Found, master bool) (*Barrier, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, node.ErrClosed
	}
	if to, ok := s.delegated[at.Handle]; ok && at.Peer == s.node.Self() {
		at.Peer, at.Handle = to.peer, to.handle
	}
	if err := at.Peer.Err(); err != nil {
		return nil, lost(err)
	}
	s.lastNumber++
	b := &Barrier{
		service: s, entry: at.Entry, number: s.lastNumber, master: master,
		tracker: at.Peer, handle: at.Handle, ready: make(chan struct{}, 1),
	}
	switch h := s.hosts[at.Handle]; {
	case at.Peer != s.node.Self():
		b.line = &remoteLine{address{at.Peer, b.number}, at.Handle}
	case h != nil:
		b.line = h.newSeat(at.Peer, b, master)
	default:
		return nil, errMasterClosed
	}
	s.participants[b.number] = b
	return b, nil
}

func (s *service) forget(b *Barrier) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.participants, b.number)
}

// participantAt returns nil unless the participant's tracker is at.peer.
func (s *service) participantAt(at address) *Barrier {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.participants[at.number]; b != nil && b.tracker == at.peer {
		return b
	}
	return nil
}

// Receive implements node.Service.
func (s *service) Receive(from *node.Peer, m link.Message) error {
	if m.Kind < kindJoin || m.Kind > kindReferred {
		return nil // of a newer release
	}
	r := wire.Read(m.Data)
	at := address{from, r.Uint()}
	switch m.Kind {
	case kindJoin:
		if handle, v := r.Uint(), object.Version(r.Uint()); r.Err() == nil {
			s.onJoin(at, handle, v)
		}
	case kindTrack:
		return s.onTrack(at, &r)
	case kindReleased:
		s.hearRelease(at, &r)
	case kindEnter, kindWithdraw, kindAsk, kindCommit, kindLeave:
		s.mu.Lock()
		seat := s.seats[at]
		if m.Kind == kindLeave {
			delete(s.seats, at)
		}
		s.mu.Unlock()
		if seat != nil {
			return hearLine(seat, m.Kind, &r)
		}
	default:
		if b := s.participantAt(at); b != nil {
			hearEar(b, m.Kind, &r)
		}
	}
	return r.Err()
}

func (s *service) onJoin(at address, handle uint64, v object.Version) {
	s.mu.Lock()
	h := s.hosts[handle]
	to, delegated := s.delegated[handle]
	s.mu.Unlock()
	if delegated {
		to.refer(at)
	} else if seat, err := s.admit(at, h, false); err != nil {
		(&remoteEar{at}).ended(err)
	} else {
		seat.join(v)
	}
}

// admit gives another node's participant a seat at h, which is nil if the barrier is closed.
func (s *service) admit(at address, h *host, master bool) (*seat, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.seats[at] != nil:
		return nil, fmt.Errorf("participant %d has joined already", at.number)
	case h == nil:
		return nil, errMasterClosed
	case len(s.seats) >= maxSeats:
		return nil, fmt.Errorf("%w: a node tracks at most %d participants", co.ErrOverloaded, maxSeats)
	}
	s.seats[at] = h.newSeat(at.peer, &remoteEar{at}, master)
	return s.seats[at], nil
}

func lost(cause error) error { return fmt.Errorf("%w: %w", object.ErrMasterGone, cause) }

// PeerGone implements node.Service.
func (s *service) PeerGone(p *node.Peer) {
	var seats []*seat
	var orphans []*Barrier
	s.mu.Lock()
	for at, seat := range s.seats {
		if at.peer == p {
			seats = append(seats, seat)
			delete(s.seats, at)
		}
	}
	for _, b := range s.participants {
		if b.tracker == p {
			orphans = append(orphans, b)
		}
	}
	s.mu.Unlock()
	// Masters first, so that no round is broken by a member that went with its master.
	for _, seat := range seats {
		if seat.master {
			seat.host.end(lost(p.Err()))
		}
	}
	for _, seat := range seats {
		seat.vacate("was lost")
	}
	for _, b := range orphans {
		b.ended(lost(p.Err()))
	}
}

// Close implements node.Service.
func (s *service) Close() {
	s.mu.Lock()
	s.closed = true
	participants := slices.Collect(maps.Values(s.participants))
	hosts := slices.Collect(maps.Values(s.hosts))
	s.mu.Unlock()
	// All here are closed before a master's end can reach them, and masters end before
	// a member's leaving can break a round: the others hear the true cause.
	for _, p := range participants {
		p.mu.Lock()
		p.end = node.ErrClosed
		p.mu.Unlock()
	}
	for _, p := range participants {
		if p.master {
			_ = p.Close()
		}
	}
	for _, h := range hosts { // those that are left have their masters elsewhere
		h.end(fmt.Errorf("%w: its tracker, node %q, was closed", object.ErrMasterGone, s.node.Config().Name))
	}
	for _, p := range participants {
		_ = p.Close()
	}
}
