package replication

import (
	"fmt"
	"math/bits"
	"sync"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
)

// MasterSlot addresses a master. A node's replicas of one object have the slots from 1.
const MasterSlot = 0

// A Mailbox is the commands that a master or a replica handles.
type Mailbox struct {
	Node *node.Node

	mu       sync.Mutex
	object   uuid.UUID // it and the slot change under the owner's lock too
	slot     uint64
	closed   bool
	handlers map[string]command.Handler
}

// CommandName is that of the command for one instance of an object.
func CommandName(name string, object uuid.UUID, slot uint64) string {
	return fmt.Sprintf("%s@%v/%d", name, object, slot)
}

// Handle sets the handler for a name until the mailbox's owner is closed, or removes it if h is nil.
func (b *Mailbox) Handle(name string, h command.Handler) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return
	}
	b.set(name, h)
	if b.handlers == nil {
		b.handlers = map[string]command.Handler{}
	}
	b.handlers[name] = h
}

func (b *Mailbox) set(name string, h command.Handler) {
	command.Of(b.Node).Handle(CommandName(name, b.object, b.slot), h)
}

// move keeps the handlers, for a follower whose master is of another object.
func (b *Mailbox) move(object uuid.UUID, slot uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for name := range b.handlers {
		b.set(name, nil)
	}
	b.object, b.slot = object, slot
	for name, h := range b.handlers {
		b.set(name, h)
	}
}

func (b *Mailbox) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for name := range b.handlers {
		b.set(name, nil)
	}
	b.closed, b.handlers = true, nil
}

// slots are those that a node's replicas have, by object.
type slots map[uuid.UUID]slotSet

type slotSet struct {
	taken []uint64 // a bit for each, from slot 1
	full  int      // words at the start that have no free bit
	count int
}

// take returns the lowest that is free, so that a command to all replicas is the same on most nodes.
func (s slots) take(object uuid.UUID) uint64 {
	set := s[object]
	for set.full < len(set.taken) && ^set.taken[set.full] == 0 {
		set.full++
	}
	if set.full == len(set.taken) {
		set.taken = append(set.taken, 0)
	}
	bit := bits.TrailingZeros64(^set.taken[set.full])
	set.taken[set.full] |= 1 << bit
	set.count++
	s[object] = set
	return uint64(64*set.full + bit + 1)
}

func (s slots) free(object uuid.UUID, slot uint64) {
	set, word := s[object], int((slot-1)/64)
	set.taken[word] &^= 1 << ((slot - 1) % 64)
	set.full = min(set.full, word)
	if set.count--; set.count == 0 {
		delete(s, object)
	} else {
		s[object] = set
	}
}
