package node

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/compress"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
)

// A Peer is another node as a member of the cluster, and the link to it.
type Peer struct {
	*link.Link
	handle  PeerHandle
	node    *Node
	session uuid.UUID
	host    string                 // where it was reached or came from; empty for this host
	dialled connection.Description // zero on the side that accepted
	order   uint64                 // guarded by node.mu; zero until the link is up
	grouped bool
	shared  bool

	attached chan connection.Connection // hands the bulk connection to the accepting side
	done     chan struct{}              // closed when the services have been told of the link's end

	told      []string                 // this node's addresses as last sent; guarded by node.advertising
	addresses atomic.Pointer[[]string] // newer than the hello's
}

func newPeer(n *Node, hello *wire.Hello) *Peer {
	p := &Peer{node: n, attached: make(chan connection.Connection), done: make(chan struct{})}
	if p.handle.peer = p; hello.Node == n.id {
		p.Link = n.links.NewLoopback(hello, dispatcher{p})
	} else {
		p.Link = n.links.New(hello, dispatcher{p})
	}
	return p
}

// Node is the local end.
func (p *Peer) Node() *Node { return p.node }

// Has reports whether the other node runs a service.
func (p *Peer) Has(s wire.Service) bool { return p.Supports(1 << s) }

// SharesGroup reports whether the peer lists one of this node's multicast groups.
func (p *Peer) SharesGroup() bool { return p.grouped }

// SharesMemory reports whether the link is in shared memory.
func (p *Peer) SharesMemory() bool { return p.shared }

// tag stands for the link in a multicast group.
func (p *Peer) tag() uint64 { return binary.LittleEndian.Uint64(p.session[8:]) }

func (p *Peer) up() bool { return p.order != 0 && p.Err() == nil }

// Close says goodbye after all that was sent, and waits until the link is down.
func (p *Peer) Close() {
	if p != p.node.self {
		p.sayGoodbye()
		<-p.done
	}
}

func (p *Peer) sayGoodbye() {
	p.node.fanout.Unicast(p.Link)
	p.Goodbye()
}

// A dispatcher passes what happens on a peer's link to the node's services.
type dispatcher struct{ *Peer }

func (d dispatcher) Up() {
	d.node.readvertise(d.Peer) // a listener may have come or gone during the handshake
	for _, s := range d.node.services {
		if g, ok := s.(Greeter); ok {
			g.PeerJoined(d.Peer)
		}
	}
}

func (d dispatcher) Receive(m link.Message) error {
	switch id := m.Kind.Service(); {
	case m.Kind == wire.KindAddresses:
		r := wire.Read(m.Data)
		addresses := r.Texts(wire.MaxAddresses)
		d.addresses.Store(&addresses)
		return r.Err()
	case m.Kind == wire.KindCastAck || m.Kind == wire.KindCastLost:
		return d.node.fanout.Acknowledged(d.Link, m)
	case id < wire.Services && d.node.byID[id] != nil:
		return d.node.byID[id].Receive(d.Peer, m)
	default:
		return nil
	}
}

func (d dispatcher) GroupPaced(pace compress.Pace) { d.node.fanout.Paced(d.Link, pace) }

func (d dispatcher) Down() {
	d.node.fanout.Remove(d.Link, d.tag())
	for _, s := range d.node.services {
		s.PeerGone(d.Peer)
	}
	d.node.forget(d.Peer)
}
