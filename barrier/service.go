package barrier

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/directory"
	"github.com/collage/collage/internal/plane"
	"github.com/collage/collage/internal/tracker"
	"github.com/collage/collage/internal/wire"
	"github.com/collage/collage/object"
)

// maxSeats bounds the participants of other nodes in all of this node's barriers.
const maxSeats = 1 << 20

// A service is the trackers and participants on one node. Nothing is called with its lock held.
type service struct {
	node *plane.Node

	mu           sync.Mutex
	closed       bool
	hosts        map[uint64]*host  // by handle
	seats        map[address]*seat // other nodes' participants
	participants map[uint64]participant
	lastNumber   uint64
}

type participant struct {
	*Barrier
	tracker *plane.Peer
}

func init() {
	plane.Provide(wire.Barriers, func(n *plane.Node) plane.Service {
		return &service{node: n, hosts: map[uint64]*host{}, seats: map[address]*seat{}, participants: map[uint64]participant{}}
	})
}

func serviceOf(n *plane.Node) *service { return n.Service(wire.Barriers).(*service) }

func (s *service) newHost(entry directory.Entry, height int, grace time.Duration) (*host, error) {
	h := &host{service: s, entry: entry, height: height, seats: map[*seat]struct{}{}}
	h.tracker = tracker.New(height, grace, h)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, plane.ErrClosed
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
func (s *service) newParticipant(at directory.Found, master *host) (*Barrier, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, plane.ErrClosed
	}
	if err := at.Peer.Err(); err != nil {
		return nil, lost(err)
	}
	s.lastNumber++
	b := &Barrier{service: s, entry: at.Entry, number: s.lastNumber, master: master, ready: make(chan struct{}, 1)}
	switch h := s.hosts[at.Handle]; {
	case at.Peer != s.node.Self():
		b.line = &remoteLine{address{at.Peer, b.number}, at.Handle}
	case h != nil:
		b.line = h.newSeat(at.Peer, b)
	default:
		return nil, errMasterClosed
	}
	s.participants[b.number] = participant{b, at.Peer}
	return b, nil
}

func (s *service) forget(b *Barrier) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.participants, b.number)
}

// Receive implements plane.Service.
func (s *service) Receive(from *plane.Peer, m plane.Message) error {
	r := wire.Read(m.Data)
	at := address{from, r.Uint()}
	switch m.Kind {
	case kindJoin:
		if handle, v := r.Uint(), object.Version(r.Uint()); r.Err() == nil {
			s.onJoin(at, handle, v)
		}
	case kindEnter, kindWithdraw, kindAsk, kindLeave:
		s.mu.Lock()
		seat := s.seats[at]
		if m.Kind == kindLeave {
			delete(s.seats, at)
		}
		s.mu.Unlock()
		if seat != nil {
			hearLine(seat, m.Kind, &r)
		}
	default:
		s.mu.Lock()
		p := s.participants[at.number]
		s.mu.Unlock()
		if p.tracker == from {
			hearEar(p.Barrier, m.Kind, &r)
		}
	}
	return r.Err()
}

func (s *service) onJoin(at address, handle uint64, v object.Version) {
	ear := &remoteEar{at}
	var err error
	s.mu.Lock()
	switch h := s.hosts[handle]; {
	case s.seats[at] != nil:
		err = fmt.Errorf("participant %d has joined already", at.number)
	case h == nil:
		err = errMasterClosed
	case len(s.seats) >= maxSeats:
		err = fmt.Errorf("%w: a node tracks at most %d participants", co.ErrOverloaded, maxSeats)
	default:
		s.seats[at] = h.newSeat(at.peer, ear)
	}
	seat := s.seats[at]
	s.mu.Unlock()
	if err != nil {
		ear.ended(err)
		return
	}
	seat.join(v)
}

func lost(cause error) error { return fmt.Errorf("%w: %w", object.ErrMasterGone, cause) }

// PeerGone implements plane.Service.
func (s *service) PeerGone(p *plane.Peer) {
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
			orphans = append(orphans, b.Barrier)
		}
	}
	s.mu.Unlock()
	for _, seat := range seats {
		seat.vacate("was lost")
	}
	for _, b := range orphans {
		b.ended(lost(p.Err()))
	}
}

// Close implements plane.Service.
func (s *service) Close() {
	s.mu.Lock()
	s.closed = true
	participants := slices.Collect(maps.Values(s.participants))
	s.mu.Unlock()
	// All here are closed before a master's end can reach them, and masters end before
	// a member's leaving can break a round: the others hear the true cause.
	for _, p := range participants {
		p.mu.Lock()
		p.end = plane.ErrClosed
		p.mu.Unlock()
	}
	for _, p := range participants {
		if p.master != nil {
			_ = p.Close()
		}
	}
	for _, p := range participants {
		_ = p.Close()
	}
}
