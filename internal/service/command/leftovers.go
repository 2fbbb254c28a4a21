package command

import (
	"errors"
	"slices"
)

// linkCost stands for the link itself, which its unhandled sends keep in memory.
const linkCost = 64 << 10

var errDropped = errors.New("its sender has left, and it was dropped")

// leftovers are the links that have ended with sends unhandled, the oldest first. Each new link has a
// new window, so without a bound a peer that keeps restarting would fill a node that is slow to handle them.
// Service.mu guards it.
type leftovers struct {
	peers []*peerState
	// The most links that were up at once. So many leftovers stay whatever their size,
	// and a whole cluster can send and leave together.
	allowed int
}

// add keeps a link that has ended, and returns those that must go to make room.
func (o *leftovers) add(ps *peerState, limit int64) (evicted []*peerState) {
	if ps.in.dropStranded(); ps.in.unhandled() == 0 {
		return nil
	}
	ps.in.leftOver = true
	o.peers = append(o.peers, ps)
	var bytes int64
	for _, ps := range o.peers {
		bytes += linkCost + ps.in.unhandled()
	}
	for len(o.peers) > o.allowed && bytes > limit {
		oldest := o.peers[0]
		bytes -= linkCost + oldest.in.unhandled()
		o.remove(oldest)
		oldest.in.drop()
		evicted = append(evicted, oldest)
	}
	return evicted
}

func (o *leftovers) remove(ps *peerState) {
	ps.in.leftOver = false
	o.peers = slices.DeleteFunc(o.peers, func(other *peerState) bool { return other == ps })
}

func (in *inbox) unhandled() int64 { return in.held[application] + in.held[library] }

// dropStranded forgets the sends behind one that was lost with the link, as their turn can't come.
func (in *inbox) dropStranded() {
	for in.waiting.Len() > in.waiting.Ready() {
		_, s := in.waiting.PopEarly()
		in.held[accountFor(s.name)] -= cost(len(s.request.Data))
		s.request.Release()
	}
}

// drop forgets the sends that the worker has not taken, and tells it to give up the one that it has.
func (in *inbox) drop() {
	in.waiting.Clear(func(s send) { s.request.Release() })
	for _, s := range in.pending {
		s.request.Release()
	}
	in.pending = nil
	close(in.order.dropped)
}

// sweep takes the sends of a dropped link out of their queue. The caller does not hold Service.mu.
func (t *order) sweep() {
	select {
	case <-t.dropped:
		if q := t.queue.Load(); q != nil {
			for _, j := range q.withdrawSends(t.from.peer) {
				j.drop(errDropped)
			}
		}
	default:
	}
}
