package attach

import (
	"github.com/collage/collage/internal/node"
)

// An Address is an attachment's number on its own node, and the node at the other end of its messages.
// Each of those starts with the number.
type Address struct {
	Peer   *node.Peer
	Number uint64
}

// An Index finds things by their addresses, and those of one peer at once. The zero value is empty.
// It remembers a peer until Take, and is not safe for concurrent use.
type Index[T any] struct {
	byPeer map[*node.Peer]map[uint64]T
	count  int
}

// Get returns the zero T if there is none.
func (x *Index[T]) Get(at Address) (T, bool) {
	item, ok := x.byPeer[at.Peer][at.Number]
	return item, ok
}

// Put adds an item at an address that is free.
func (x *Index[T]) Put(at Address, item T) {
	if x.byPeer == nil {
		x.byPeer = map[*node.Peer]map[uint64]T{}
	}
	items := x.byPeer[at.Peer]
	if items == nil {
		items = map[uint64]T{}
		x.byPeer[at.Peer] = items
	}
	items[at.Number] = item
	x.count++
}

// Delete does nothing if the address is free.
func (x *Index[T]) Delete(at Address) {
	items := x.byPeer[at.Peer]
	before := len(items)
	delete(items, at.Number)
	x.count -= before - len(items)
}

// At returns a peer's items by number, for reading.
func (x *Index[T]) At(p *node.Peer) map[uint64]T { return x.byPeer[p] }

// Take removes a peer's items, and returns them by number.
func (x *Index[T]) Take(p *node.Peer) map[uint64]T {
	items := x.byPeer[p]
	delete(x.byPeer, p)
	x.count -= len(items)
	return items
}

// Peers lists those that have items.
func (x *Index[T]) Peers() (peers []*node.Peer) {
	for p, items := range x.byPeer {
		if len(items) > 0 {
			peers = append(peers, p)
		}
	}
	return peers
}

// Len counts the items of all peers.
func (x *Index[T]) Len() int { return x.count }
