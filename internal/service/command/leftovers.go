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
	links []*link
	// The most links that were up at once. So many leftovers stay whatever their size,
	// and a whole cluster can send and leave together.
	allowed int
}

// add keeps a link that has ended, and returns those that must go to make room.
func (o *leftovers) add(l *link, limit int64) (evicted []*link) {
	if l.in.dropStranded(); l.in.unhandled() == 0 {
		return nil
	}
	l.in.leftOver = true
	o.links = append(o.links, l)
	var bytes int64
	for _, l := range o.links {
		bytes += linkCost + l.in.unhandled()
	}
	for len(o.links) > o.allowed && bytes > limit {
		oldest := o.links[0]
		bytes -= linkCost + oldest.in.unhandled()
		o.remove(oldest)
		oldest.in.drop()
		evicted = append(evicted, oldest)
	}
	return evicted
}

func (o *leftovers) remove(l *link) {
	l.in.leftOver = false
	o.links = slices.DeleteFunc(o.links, func(other *link) bool { return other == l })
}

func (in *inbox) unhandled() int64 { return in.held[application] + in.held[library] }

// dropStranded forgets the sends behind one that was lost with the link, as their turn can't come.
func (in *inbox) dropStranded() {
	gap := in.sorted + 1
	for _, ok := in.waiting[gap]; ok; _, ok = in.waiting[gap] {
		gap++
	}
	for sequence, s := range in.waiting {
		if sequence > gap {
			in.held[accountFor(s.name)] -= cost(len(s.request.Data))
			s.request.Release()
			delete(in.waiting, sequence)
		}
	}
}

// drop forgets the sends that the worker has not taken, and tells it to give up the one that it has.
func (in *inbox) drop() {
	for _, s := range in.waiting {
		s.request.Release()
	}
	for _, s := range in.line {
		s.request.Release()
	}
	in.waiting, in.line = nil, nil
	close(in.turn.dropped)
}

// sweep takes the sends of a dropped link out of their queue. The caller does not hold Service.mu.
func (t *turn) sweep() {
	select {
	case <-t.dropped:
		if q := t.queue.Load(); q != nil {
			for _, j := range q.withdrawSends(t.link.peer) {
				j.drop(errDropped)
			}
		}
	default:
	}
}
