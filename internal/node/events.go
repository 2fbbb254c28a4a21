package node

import (
	"context"
	"slices"

	"github.com/collage/collage/internal/wait"
)

// maxEvents is how many events a slow watcher may fall behind. Beyond that it is not told
// of peers that have come and gone in the meantime.
const maxEvents = 4096

// An Event is a peer's coming or going.
type Event struct {
	Peer *Peer
	Gone bool
	Err  error // why a peer that is gone was lost; nil after a goodbye
}

// A Watcher queues a node's events for one reader.
type Watcher struct {
	node  *Node
	ready chan struct{}
	queue []Event // guarded by node.mu
}

// Watch returns a Watcher whose first events are the joining of the present peers.
func (n *Node) Watch() *Watcher {
	n.mu.Lock()
	defer n.mu.Unlock()
	w := &Watcher{node: n, ready: make(chan struct{}, 1)}
	for _, p := range n.peersLocked() {
		w.queue = append(w.queue, Event{Peer: p})
	}
	n.watchers[w] = struct{}{}
	return w
}

// Next waits for an event, and reports false once ctx or the node has ended.
func (w *Watcher) Next(ctx context.Context) (Event, bool) {
	for ctx.Err() == nil {
		w.node.mu.Lock()
		if len(w.queue) > 0 {
			e := w.queue[0]
			w.queue[0] = Event{}
			w.queue = w.queue[1:]
			w.node.mu.Unlock()
			return e, true
		}
		w.node.mu.Unlock()
		select {
		case <-w.ready:
		case <-ctx.Done():
		case <-w.node.ctx.Done():
			return Event{}, false
		}
	}
	return Event{}, false
}

// Stop ends the queueing.
func (w *Watcher) Stop() {
	w.node.mu.Lock()
	defer w.node.mu.Unlock()
	delete(w.node.watchers, w)
}

func (w *Watcher) add(e Event) {
	if e.Gone && len(w.queue) >= maxEvents {
		if i := slices.IndexFunc(w.queue, func(old Event) bool { return old.Peer == e.Peer }); i >= 0 {
			w.queue = slices.Delete(w.queue, i, i+1)
			return
		}
	}
	w.queue = append(w.queue, e)
	wait.Signal(w.ready)
}

// announce tells watchers and waiting diallers of a change. The caller holds n.mu.
func (n *Node) announce(e Event) {
	close(n.changed)
	n.changed = make(chan struct{})
	if e.Peer.order == 0 || n.closed {
		return
	}
	n.noteDeparture(e)
	for w := range n.watchers {
		w.add(e)
	}
}

// forget takes a peer whose link has ended, or never came up, out of the node.
func (n *Node) forget(p *Peer) {
	e := Event{Peer: p, Gone: true}
	if !p.Left() {
		e.Err = p.Err()
	}
	n.mu.Lock()
	wasUp := p.order != 0
	delete(n.peers, p.ID())
	if wasUp && p.Left() {
		n.left++
	} else if wasUp {
		n.lost++
	}
	n.announce(e)
	n.mu.Unlock()
	switch {
	case !wasUp:
	case p.Left():
		n.log.Debug("peer left", "peer", p.Name())
	default:
		n.log.Warn("peer lost", "peer", p.Name(), "error", p.Err())
	}
	close(p.done)
}
