package attach

import (
	"maps"
	"slices"
	"sync"

	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
)

// A Client is what attaches to a master: a replica, a participant or a consumer.
type Client interface {
	// MasterLost follows the last message from the node that the client was bound to, under number.
	// The client may have been bound anew meanwhile, and then ignores it.
	MasterLost(number uint64, err error)
}

// An Attachment is a client's binding to its present master. The client's lock guards it.
type Attachment struct {
	Address                 // the number is zero while it is not bound
	Entry   directory.Entry // as the master's node knows it
}

// A Table is the clients of one service on a node. The zero value is empty.
// Nothing is called with its lock held, so its methods may be called under any other.
type Table[C Client] struct {
	mu      sync.Mutex
	closed  bool
	last    uint64
	clients Index[C]
	orphans map[uint64]C // by number: those whose masters' nodes are gone
}

// Bind attaches c to a master, in place of the one that it had, or to the same one afresh.
// It gets a new number, so nothing that is still on its way to the old one reaches it.
// After an error a is as it was.
func (t *Table[C]) Bind(a *Attachment, c C, to directory.Found) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return fault.ErrClosed
	}
	if err := to.Peer.Err(); err != nil { // PeerGone may have passed
		return Lost(err)
	}
	t.forget(a.Address)
	t.last++
	*a = Attachment{Address{to.Peer, t.last}, to.Entry}
	t.clients.Put(a.Address, c)
	return nil
}

// Unbind stops the messages to a client. The attachment still tells who its master was.
func (t *Table[C]) Unbind(a *Attachment) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forget(a.Address)
	a.Number = 0
}

// Get returns the client that a message is for. Under its own lock, the client then checks that the number is still its own.
func (t *Table[C]) Get(at Address) (C, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.clients.Get(at)
}

// At returns the clients of a peer's masters, by number.
func (t *Table[C]) At(p *node.Peer) map[uint64]C {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.clients.At(p))
}

// PeerGone tells the clients of a peer's masters. They stay bound until they choose.
func (t *Table[C]) PeerGone(p *node.Peer) {
	t.mu.Lock()
	clients := t.clients.Take(p)
	for number, c := range clients {
		if t.orphans == nil {
			t.orphans = map[uint64]C{}
		}
		t.orphans[number] = c
	}
	t.mu.Unlock()
	err := Lost(p.Err())
	for number, c := range clients {
		c.MasterLost(number, err)
	}
}

func (t *Table[C]) forget(at Address) {
	t.clients.Delete(at)
	delete(t.orphans, at.Number)
}

// Close refuses further bindings, and returns the clients, for the service to close.
func (t *Table[C]) Close() (clients []C) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for _, p := range t.clients.Peers() {
		clients = slices.AppendSeq(clients, maps.Values(t.clients.At(p)))
	}
	return slices.AppendSeq(clients, maps.Values(t.orphans))
}
