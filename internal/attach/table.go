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
	// MasterLost ends the binding with that number: its node has sent its last message, or a
	// higher epoch is known. The client may have been bound anew meanwhile, and then ignores it.
	MasterLost(number uint64, err error)
}

// An Attachment is a client's binding to its present master. The client's lock guards it.
type Attachment struct {
	Address                 // the number is zero while it is not bound
	Entry   directory.Entry // as the master's node knows it
	Role    directory.Role  // is set before the first binding
	watch   *directory.Watch
}

// A Table is the clients of one service on a node. The zero value is empty.
// No client is called with its lock held, so its methods may be called under any other.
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
	number, dir := t.last+1, directory.Of(to.Peer.Node())
	var watch *directory.Watch
	if to.Epoch > 0 || a.Role != directory.Plain { // others hear of it from their master
		if to.Name == "" {
			return ErrNameless
		}
		var err error
		if watch, err = dir.Watch(to.Name, to.Epoch, func(err error) { c.MasterLost(number, Lost(err)) }); err != nil {
			return Lost(err)
		}
		dir.Declare(to.Peer, a.Role)
	}
	t.forget(a)
	t.last = number
	*a = Attachment{Address{to.Peer, number}, to.Entry, a.Role, watch}
	t.clients.Put(a.Address, c)
	return nil
}

// Unbind stops the messages to a client. The attachment still tells who its master was.
func (t *Table[C]) Unbind(a *Attachment) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forget(a)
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

func (t *Table[C]) forget(a *Attachment) {
	t.clients.Delete(a.Address)
	delete(t.orphans, a.Number)
	a.watch.Stop()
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
