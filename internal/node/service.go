package node

import (
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
)

// A Service is one protocol on a node. Its methods are called by whoever reads a link,
// so they never wait for the application or for a peer.
//
// Small messages overtake large ones, and a change of path may repeat a message, so a
// service numbers whatever has to arrive once and in order.
type Service interface {
	// Receive handles a message; an error ends the link. Kinds that it doesn't know it ignores.
	// Calls for one peer never overlap.
	Receive(from *Peer, m Message) error
	// PeerGone follows the peer's last message.
	PeerGone(p *Peer)
	// Close wakes the service's blocked calls. Messages may still arrive.
	Close()
}

// A Greeter is a Service that wants to know of new peers.
type Greeter interface{ PeerJoined(p *Peer) }

// A Starter is a Service that needs all the others before it takes any peer.
type Starter interface{ NodeStarted() }

var constructors [wire.Services]func(*Node) Service

// Provide adds a service to every node. It is for init functions.
func Provide(id wire.Service, construct func(*Node) Service) { constructors[id] = construct }

func (n *Node) startServices() {
	for id, construct := range constructors {
		if construct != nil {
			n.services[id] = construct(n)
		}
	}
}

// Service returns the node's instance of a service that was provided.
func (n *Node) Service(id wire.Service) Service { return n.services[id] }

func (n *Node) features() (bits uint64) {
	for id, s := range n.services {
		if s != nil {
			bits |= 1 << id
		}
	}
	return bits | wire.FeatureBlocks
}

func (p *Peer) takesBlocks() bool { return p.hello.Features&wire.FeatureBlocks != 0 }

// A Message is a frame's payload. Data is valid during Receive only.
type Message struct {
	Kind wire.Kind
	Data []byte

	buf *buffer.Buffer // holds Data, unless that is in a link's read buffer
}

// Keep makes a part of Data outlast Receive. A large message is not copied.
func (m Message) Keep(part []byte) buffer.Slice {
	if m.buf == nil {
		return buffer.Whole(buffer.Copy(part))
	}
	return buffer.Slice{Data: part, Buf: m.buf.Retain()}
}
