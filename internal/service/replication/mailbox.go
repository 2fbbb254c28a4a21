package replication

import (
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
	Slot uint64

	mu     sync.Mutex
	closed bool
	names  map[string]struct{}
}

// Handle sets the handler for a name until the mailbox's owner is closed, or removes it if h is nil.
func (b *Mailbox) Handle(name string, h command.Handler) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return
	}
	command.Of(b.Node).Handle(name, h)
	if b.names == nil {
		b.names = map[string]struct{}{}
	}
	b.names[name] = struct{}{}
}

func (b *Mailbox) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	for name := range b.names {
		command.Of(b.Node).Handle(name, nil)
	}
	b.names = nil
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
