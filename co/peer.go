package co

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"sync/atomic"

	"github.com/collage/collage/internal/plane"
)

// A Peer is another node, for as long as the link to it lasts. It is safe for concurrent use.
type Peer struct{ plane *plane.Peer }

func peerFor(p *plane.Peer) *Peer {
	return p.Public(func(p *plane.Peer) any { return &Peer{p} }).(*Peer)
}

// ID is the other node's.
func (p *Peer) ID() ID { return p.plane.ID() }

// Name is the other node's Config.Name.
func (p *Peer) Name() string { return p.plane.Name() }

// String has the form node "name", as in the library's errors.
func (p *Peer) String() string { return p.plane.String() }

// Addr is the other end of the link, and so shows its transport.
func (p *Peer) Addr() string { return p.plane.Addr() }

// Labels is a copy of the other node's Config.Labels.
func (p *Peer) Labels() map[string]string { return maps.Clone(p.plane.Labels()) }

// Close delivers what was sent to the peer, for at most PeerTimeout, and ends the link.
// Both sides get a Left event. A side that has the other in its Join connects again.
func (p *Peer) Close() error {
	p.plane.Close()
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
	var unused atomic.Pointer[plane.Watcher]
	first := n.plane.Watch()
	unused.Store(first)
	disarm := context.AfterFunc(ctx, first.Stop)
	return func(yield func(Event) bool) {
		w := unused.Swap(nil)
		if disarm(); w == nil {
			w = n.plane.Watch()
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

func eventFor(e plane.Event) Event {
	kind := Joined
	if e.Err != nil {
		kind = Lost
	} else if e.Gone {
		kind = Left
	}
	return Event{Kind: kind, Peer: peerFor(e.Peer), Err: e.Err}
}
