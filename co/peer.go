package co

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"sync/atomic"

	"github.com/collage/collage/internal/node"
)

// A Peer is another node, for as long as the link to it lasts. It is safe for concurrent use.
type Peer node.PeerHandle

func peerFor(p *node.Peer) *Peer { return (*Peer)(p.Handle()) }

// ID returns the other node's id.
func (p *Peer) ID() ID { return node.PeerOf(p).ID() }

// Name is the other node's Config.Name.
func (p *Peer) Name() string { return node.PeerOf(p).Name() }

// String has the form node "name", as in the library's errors.
func (p *Peer) String() string { return node.PeerOf(p).String() }

// Addr is the other end of the link, and so shows its transport.
func (p *Peer) Addr() string { return node.PeerOf(p).Addr() }

// SharesMemory reports whether the link has moved from Addr to shared memory, as it does on one host.
func (p *Peer) SharesMemory() bool { return node.PeerOf(p).SharesMemory() }

// Addrs lists the addresses at which the other node listens, with its multicast groups. For a node on another
// host, a wildcard such as 0.0.0.0 is replaced by the address at which this node sees that host.
func (p *Peer) Addrs() []string { return node.PeerOf(p).Addresses() }

// Labels is a copy of the other node's Config.Labels.
func (p *Peer) Labels() map[string]string { return maps.Clone(node.PeerOf(p).Hello().Labels) }

// Done is closed when the link has ended.
func (p *Peer) Done() <-chan struct{} { return node.PeerOf(p).Ended() }

// Err says why the link has ended or is being closed, and is nil while it is up. It matches ErrPeerLost.
func (p *Peer) Err() error { return node.PeerOf(p).Err() }

// Close delivers what was sent to the peer, for at most PeerTimeout, and ends the link.
// Both sides get a Left event. A side that has the other in its Join connects again.
func (p *Peer) Close() error {
	node.PeerOf(p).Close()
	return nil
}

// An Event is a peer's coming or going.
type Event struct {
	Kind EventKind
	Peer *Peer
	Err  error // why the peer was Lost; it matches ErrPeerLost
}

// An EventKind says what happened to a peer.
type EventKind int

const (
	// Joined is a peer's first event.
	Joined EventKind = iota + 1
	// Left means that one side said goodbye.
	Left
	// Lost means that the peer crashed, froze or was cut off.
	Lost
)

func (k EventKind) String() string {
	switch k {
	case Joined:
		return "joined"
	case Left:
		return "left"
	case Lost:
		return "lost"
	default:
		return fmt.Sprintf("EventKind(%d)", int(k))
	}
}

// Events yields a Joined for each present peer, and then what happens from this call on,
// until ctx ends or the node is closed. A loop that falls thousands of events behind
// is not told of peers that came and went meanwhile.
func (n *Node) Events(ctx context.Context) iter.Seq[Event] {
	// Watching starts here, so that nothing is missed before the loop does.
	var unused atomic.Pointer[node.Watcher]
	first := node.Of(n).Watch()
	unused.Store(first)
	disarm := context.AfterFunc(ctx, first.Stop)
	return func(yield func(Event) bool) {
		w := unused.Swap(nil)
		if disarm(); w == nil {
			w = node.Of(n).Watch()
		}
		defer w.Stop()
		for {
			e, ok := w.Next(ctx)
			if !ok || !yield(eventFor(e)) {
				return
			}
		}
	}
}

func eventFor(e node.Event) Event {
	kind := Joined
	if e.Err != nil {
		kind = Lost
	} else if e.Gone {
		kind = Left
	}
	return Event{Kind: kind, Peer: peerFor(e.Peer), Err: e.Err}
}
