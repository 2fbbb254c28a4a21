// Package barrier runs barriers. The public package of that name is its typed face.
//
// The rules are the state machine in package tracker. A driver runs that on one node, and knows each
// Participant, of that node or another, by a registration.
package barrier

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/directory"
)

// maxRegistrations bounds the participants of other nodes in all of this node's barriers.
const maxRegistrations = 1 << 20

// A Service is the trackers and participants on one node. Nothing is called with its lock held.
type Service struct {
	// StuckAfter is how long a round is open before it is logged. Tests set it, before the first barrier.
	StuckAfter time.Duration

	node         *node.Node
	participants attach.Table[*Participant]
	serials      atomic.Uint64

	mu            sync.Mutex
	closed        bool
	drivers       map[uint64]*driver          // by handle
	delegated     map[uint64]place            // by handle: the trackers of this node's masters, where they are not here
	registrations attach.Index[*registration] // of other nodes' participants
}

// New returns the service for a node that is starting, and has its commands already.
func New(n *node.Node) *Service {
	s := &Service{StuckAfter: node.WarnAfter, node: n, drivers: map[uint64]*driver{}, delegated: map[uint64]place{}}
	s.serveStatus()
	return s
}

// Of returns n's barriers.
func Of(n *node.Node) *Service { return n.Service(wire.Barriers).(*Service) }

// find returns a barrier's driver, or else its place on another node. Both are zero if it is closed.
func (s *Service) find(handle uint64) (*driver, place) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.drivers[handle], s.delegated[handle]
}

func (s *Service) dropDriver(d *driver) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.drivers, d.entry.Handle)
}

func (s *Service) unpublish(entry directory.Entry) {
	directory.Of(s.node).Withdraw(entry)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.delegated, entry.Handle)
}

// Receive implements node.Service.
func (s *Service) Receive(from *node.Peer, m link.Message) error {
	if m.Kind < kindJoin || m.Kind > kindSkipped {
		return nil // of a newer release
	}
	r := wire.Read(m.Data)
	at := attach.Address{Peer: from, Number: r.Uint()}
	switch m.Kind {
	case kindJoin, kindRankedJoin:
		handle, q := r.Uint(), joining{version: r.Uint(), ranked: m.Kind == kindRankedJoin}
		if q.ranked {
			q.role, q.serial, q.again = directory.Role(min(r.Uint(), uint64(directory.Standby))), r.Uint(), r.Bool()
		}
		if r.Err() == nil {
			s.onJoin(at, handle, q)
		}
	case kindTrack, kindRankedTrack:
		return s.onTrack(at, m.Kind, &r)
	case kindReleased:
		s.onReleased(at, &r)
	case kindEnter, kindWithdraw, kindAsk, kindCommit, kindLeave, kindEnterFrame, kindRecall:
		s.mu.Lock()
		reg, ok := s.registrations.Get(at)
		if m.Kind == kindLeave {
			s.registrations.Delete(at)
		}
		s.mu.Unlock()
		if ok {
			return reg.receive(m.Kind, &r)
		}
	default:
		if p, ok := s.participants.Get(at); ok {
			binding{p, at.Number}.receive(from, m.Kind, &r)
		}
	}
	return r.Err()
}

func (s *Service) onJoin(at attach.Address, handle uint64, q joining) {
	d, elsewhere := s.find(handle)
	if elsewhere.peer != nil {
		elsewhere.refer(at)
		return
	}
	reg, err := s.register(at, d, false)
	if err != nil {
		(&remoteParticipant{at}).ended(err)
		return
	}
	reg.join(q)
}

// register is for another node's participant. The driver is nil if the barrier is closed.
func (s *Service) register(at attach.Address, d *driver, master bool) (*registration, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch _, repeated := s.registrations.Get(at); {
	case repeated:
		return nil, fmt.Errorf("participant %d has joined already", at.Number)
	case d == nil:
		return nil, attach.ErrMasterClosed
	case s.registrations.Len() >= maxRegistrations:
		return nil, fmt.Errorf("%w: a node tracks at most %d participants", fault.ErrOverloaded, maxRegistrations)
	}
	reg := d.newRegistration(at.Peer, &remoteParticipant{at}, master)
	s.registrations.Put(at, reg)
	return reg, nil
}

// PeerGone implements node.Service.
func (s *Service) PeerGone(p *node.Peer) {
	s.mu.Lock()
	gone, drivers := s.registrations.Take(p), slices.Collect(maps.Values(s.drivers))
	s.mu.Unlock()
	// Masters first, so that no round is broken by a member that went with its master.
	for _, reg := range gone {
		if reg.master {
			reg.driver.end(attach.Lost(p.Err()))
		}
	}
	for _, reg := range gone {
		reg.remove("was lost")
	}
	for _, d := range drivers {
		if len(d.origin.Leaps) > 0 {
			d.step(func(_ *tracker.Tracker, now time.Time) {
				d.dropAbsent(now, func(node uuid.UUID) bool { return node == p.ID() })
			})
		}
	}
	s.participants.PeerGone(p)
}

// Close implements node.Service.
func (s *Service) Close() {
	participants := s.participants.Close()
	s.mu.Lock()
	s.closed = true
	drivers := slices.Collect(maps.Values(s.drivers))
	s.mu.Unlock()
	// All here are closed before a master's end can reach them, and masters end before
	// a member's leaving can break a round: the others learn the true cause.
	var masters []*Participant
	for _, p := range participants {
		p.mu.Lock()
		if p.end, p.lost = node.ErrClosed, nil; p.master {
			masters = append(masters, p)
		}
		p.mu.Unlock()
	}
	for _, p := range masters {
		p.Close()
	}
	for _, d := range drivers { // those that are left have their masters elsewhere
		d.end(fmt.Errorf("%w: its tracker, node %q, was closed", fault.ErrMasterGone, s.node.Config().Name))
	}
	for _, p := range participants {
		p.Close()
	}
}
