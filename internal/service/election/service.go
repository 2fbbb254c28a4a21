// Package election passes messages to a node's voters. Every node runs it, so it links no raft:
// package co/elect has the voters, and package core their rules.
package election

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
)

const kindVoter = wire.ElectionKinds + 1 // the election's name, and what one voter tells another

// A Voter is this node's part in one election. Its methods are those of a node.Service.
type Voter interface {
	Receive(from *node.Peer, message []byte) error
	PeerJoined(p *node.Peer)
	PeerGone(p *node.Peer)
	Close()
}

// A Service is the voters on one node. Nothing is called with its lock held.
type Service struct {
	mu     sync.Mutex
	closed bool
	voters map[string]Voter
}

// New returns the service for a node that is starting.
func New() *Service { return &Service{voters: map[string]Voter{}} }

// Of returns n's elections.
func Of(n *node.Node) *Service { return n.Service(wire.Elections).(*Service) }

// Add has v told of all that concerns an election, until Remove.
func (s *Service) Add(name string, v Voter) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return fault.ErrClosed
	case s.voters[name] != nil:
		return fmt.Errorf("%w: this node has joined that election already", fault.ErrExists)
	}
	s.voters[name] = v
	return nil
}

// Remove undoes Add.
func (s *Service) Remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.voters, name)
}

// Send may drop the message, as voters repeat themselves.
func Send(to *node.Peer, name string, message []byte) {
	if to.Has(wire.Elections) && !to.Congested() {
		to.Urgent(kindVoter, append(wire.Fields{}.Text(name), message...))
	}
}

func (s *Service) all() []Voter {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.voters))
}

// Receive implements node.Service.
func (s *Service) Receive(from *node.Peer, m link.Message) error {
	if m.Kind != kindVoter {
		return nil // of a newer release
	}
	r := wire.Read(m.Data)
	s.mu.Lock()
	v := s.voters[string(r.Bytes())]
	s.mu.Unlock()
	if v == nil {
		return r.Err()
	}
	return v.Receive(from, r.Rest())
}

// PeerJoined implements node.Greeter.
func (s *Service) PeerJoined(p *node.Peer) {
	for _, v := range s.all() {
		v.PeerJoined(p)
	}
}

// PeerGone implements node.Service.
func (s *Service) PeerGone(p *node.Peer) {
	for _, v := range s.all() {
		v.PeerGone(p)
	}
}

// Close implements node.Service.
func (s *Service) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	for _, v := range s.all() {
		v.Close()
	}
}
