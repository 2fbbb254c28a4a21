// Package directory finds nodes, objects, barriers and queues on this node, its peers, and their peers.
//
// A query is answered at once. A peer that missed a name watches it from then on: it is nudged when
// the name appears, and asks again. So a miss holds until the next nudge, and nobody has to poll.
//
// Of the entries that have one name, only those with the highest epoch are found.
package directory

import (
	"container/list"
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
)

// MaxName bounds a name, in bytes.
const MaxName = 1024

// A Kind is what an entry stands for.
type Kind uint8

// The kinds.
const (
	Node Kind = iota + 1
	Object
	Barrier
	Queue
	Voter
)

func (k Kind) String() string {
	switch k {
	case Node:
		return "node"
	case Object:
		return "object"
	case Barrier:
		return "barrier"
	case Queue:
		return "queue"
	case Voter:
		return "voter"
	default:
		return fmt.Sprintf("thing of kind %d", uint8(k))
	}
}

// A Key is an id or, without one, a name.
type Key struct {
	ID   uuid.UUID
	Name string
}

// String is the name if there is one, for errors.
func (k Key) String() string {
	if k.Name != "" {
		return fmt.Sprintf("%q", k.Name)
	}
	return k.ID.String()
}

// canonical drops the name beside an id, as a query does.
func (k Key) canonical() Key {
	if k.ID != uuid.Nil {
		k.Name = ""
	}
	return k
}

// An Entry is something that a node has published.
type Entry struct {
	Key
	Kind   Kind
	Handle uint64 // what its service calls it on that node; never used twice
	Epoch  uint64
}

// An Owner is what an entry stands for.
type Owner interface {
	// Superseded is called under no lock, once the entry has been withdrawn for one with a higher epoch.
	Superseded(err error)
}

type published struct {
	Entry
	owner Owner
}

func (e Entry) String() string { return e.Kind.String() + " " + e.Key.String() }

// A Directory is one node's entries, and its searches for others'.
type Directory struct {
	node *node.Node

	mu         sync.Mutex
	closed     bool
	byID       map[uuid.UUID]published
	byName     map[string]uuid.UUID
	lastHandle uint64
	peers      map[*node.Peer]*peer
	changes    list.List                 // of *peer, by rising peer.changed
	clock      uint64                    // counts joins and nudges
	missing    map[Key]map[slot]struct{} // what this node's searches wait for
	watches    watches                   // what its peers wait for
	locations  map[Key]*location         // what relaying has shown
	relays     int                       // peers' deep queries that are open
	relayed    int                       // open queries on their behalf
	scratch    scratch
	wakeups    int // of searches, for tests

	claims       map[string]Claim
	claimBytes   int
	epochWatches map[string]map[*Watch]struct{}
	losers       []func()           // to be told once mu is free
	introduced   map[uuid.UUID]bool // standbys' nodes, to which links are kept
}

// New returns the directory of a node that is starting.
func New(n *node.Node) *Directory {
	return &Directory{
		node:      n,
		byID:      map[uuid.UUID]published{n.ID(): {Entry: Entry{Key: Key{ID: n.ID()}, Kind: Node}}},
		byName:    map[string]uuid.UUID{},
		peers:     map[*node.Peer]*peer{},
		missing:   map[Key]map[slot]struct{}{},
		watches:   newWatches(),
		locations: map[Key]*location{},

		claims:       map[string]Claim{},
		epochWatches: map[string]map[*Watch]struct{}{},
		introduced:   map[uuid.UUID]bool{},
	}
}

// Of returns n's directory.
func Of(n *node.Node) *Directory { return n.Service(wire.Directory).(*Directory) }

// CheckName refuses a name that nothing can have.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("the name is empty")
	case len(name) > MaxName:
		return fmt.Errorf("the name has %d bytes, and may have %d", len(name), MaxName)
	case !utf8.ValidString(name):
		return fmt.Errorf("the name %q is not UTF-8", name)
	default:
		return nil
	}
}

// NewEntry returns an entry with a fresh id and handle. The name may be empty.
func (d *Directory) NewEntry(kind Kind, name string) Entry {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastHandle++
	return Entry{Key: Key{uuid.New(), name}, Kind: kind, Handle: d.lastHandle}
}

// Publish lets e be found, and tells the owners of lower epochs, so the caller holds no lock. If the name
// has had a higher epoch, the error is ErrSuperseded. Start is that of e's lineage.
func (d *Directory) Publish(e Entry, owner Owner, start uint64) error {
	d.mu.Lock()
	defer d.unlock()
	switch {
	case d.closed:
		return node.ErrClosed
	case d.isSuperseded(e):
		return errSuperseded(e.Name, d.claims[e.Name].Epoch, e.Epoch)
	case e.Name != "":
		d.spread(nil, e.Name, Claim{e.Epoch, start})
		if id, taken := d.byName[e.Name]; taken {
			return fmt.Errorf("%w: this node has the %v", fault.ErrExists, d.byID[id].Entry)
		}
		d.byName[e.Name] = e.ID
		d.watches.published(e.Name)
	}
	d.byID[e.ID] = published{e, owner}
	for _, k := range []Key{{ID: e.ID}, {Name: e.Name}} {
		for waiting := range d.missing[k] {
			waiting.fill(place{Entry: e, node: d.node.ID()})
		}
	}
	return nil
}

// Withdraw undoes Publish.
func (d *Directory) Withdraw(e Entry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.withdraw(e)
}

func (d *Directory) withdraw(e Entry) {
	if d.byID[e.ID].Handle != e.Handle { // a promoted one has the same id
		return
	}
	delete(d.byID, e.ID)
	if d.byName[e.Name] == e.ID {
		delete(d.byName, e.Name)
	}
}

func (d *Directory) local(k Key) (Entry, bool) {
	if k.ID == uuid.Nil {
		k.ID = d.byName[k.Name]
	}
	e, ok := d.byID[k.ID]
	return e.Entry, ok
}

// Close implements node.Service.
func (d *Directory) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	clear(d.byID)
	clear(d.byName)
	for _, slots := range d.missing {
		for waiting := range slots {
			waiting.search.wake()
		}
	}
}
