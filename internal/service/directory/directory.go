// Package directory finds nodes, objects, barriers and queues on this node, its peers, and their peers.
//
// A query is answered at once and leaves no record but a flag: the asker is nudged when a name
// may have appeared, and asks again. So a wait for a name costs the other nodes nothing.
package directory

import (
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/wait"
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

// An Entry is something that a node has published.
type Entry struct {
	Key
	Kind   Kind
	Handle uint64 // what its service calls it on that node; never used twice
}

func (e Entry) String() string { return e.Kind.String() + " " + e.Key.String() }

// A Directory is one node's entries, and its searches for others'.
type Directory struct {
	node *node.Node

	mu         sync.Mutex
	closed     bool
	byID       map[uuid.UUID]Entry
	byName     map[string]uuid.UUID
	lastHandle uint64
	queries    map[uint64]*query
	lastQuery  uint64
	searches   map[*search]struct{}
	curious    map[*node.Peer]bool // who missed a name here, and whether on our peers too
}

// New returns the directory of a node that is starting.
func New(n *node.Node) *Directory {
	return &Directory{
		node:     n,
		byID:     map[uuid.UUID]Entry{n.ID(): {Key: Key{ID: n.ID()}, Kind: Node}},
		byName:   map[string]uuid.UUID{},
		queries:  map[uint64]*query{},
		searches: map[*search]struct{}{},
		curious:  map[*node.Peer]bool{},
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

// Publish lets e be found.
func (d *Directory) Publish(e Entry) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return node.ErrClosed
	}
	if e.Name != "" {
		if id, taken := d.byName[e.Name]; taken {
			return fmt.Errorf("%w: this node has the %v", fault.ErrExists, d.byID[id])
		}
		d.byName[e.Name] = e.ID
		d.nudge(nil, false)
	}
	d.byID[e.ID] = e
	return nil
}

// Withdraw undoes Publish.
func (d *Directory) Withdraw(e Entry) {
	d.mu.Lock()
	defer d.mu.Unlock()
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
	return e, ok
}

// nudge tells those who wait for a name to look again. News from afar
// concerns only those who looked beyond this node.
func (d *Directory) nudge(source *node.Peer, afar bool) {
	for s := range d.searches {
		s.nudged = true
		wait.Signal(s.ready)
	}
	for p, deep := range d.curious {
		if p != source && (deep || !afar) {
			delete(d.curious, p)
			p.Notify(kindNudge, nil)
		}
	}
}

// PeerJoined implements node.Greeter.
func (d *Directory) PeerJoined(p *node.Peer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nudge(p, true)
}

// PeerGone implements node.Service.
func (d *Directory) PeerGone(p *node.Peer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.curious, p)
	for id, q := range d.queries {
		d.answered(id, q, p)
	}
}

// Close implements node.Service.
func (d *Directory) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	clear(d.byID)
	clear(d.byName)
	for s := range d.searches {
		wait.Signal(s.ready)
	}
}
