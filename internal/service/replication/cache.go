package replication

import (
	"container/list"
	"sync"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/replication/core"
)

// A cache holds one snapshot of each of the objects last preloaded or mapped. A Map offers the
// master the version that it has here, and is sent no snapshot if that is the right one.
type cache struct {
	limit int64

	mu      sync.Mutex
	entries map[uuid.UUID]*list.Element
	order   list.List // of *cached, the most recently used first
	bytes   int64
}

type cached struct {
	id      uuid.UUID
	from    *node.Peer
	version core.Version
	data    buffer.Slice
}

// cost is that of the whole buffer, which the snapshot keeps alive.
func (e *cached) cost() int64 { return int64(cap(e.data.Buf.Bytes())) + 256 }

// get returns a snapshot that the caller releases, or a step without a version.
func (c *cache) get(id uuid.UUID) core.Step {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[id]
	if element == nil {
		return core.Step{}
	}
	c.order.MoveToFront(element)
	e := element.Value.(*cached)
	return core.Step{Version: e.version, Snapshot: true, Data: e.data.Retain()}
}

func (c *cache) put(e cached) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[e.id]; old != nil {
		c.remove(old)
	}
	if e.cost() > c.limit {
		return
	}
	for c.bytes+e.cost() > c.limit {
		c.remove(c.order.Back())
	}
	if c.entries == nil {
		c.entries = map[uuid.UUID]*list.Element{}
	}
	e.data.Retain()
	c.entries[e.id] = c.order.PushFront(&e)
	c.bytes += e.cost()
}

func (c *cache) remove(element *list.Element) {
	e := c.order.Remove(element).(*cached)
	delete(c.entries, e.id)
	c.bytes -= e.cost()
	e.data.Release()
}

// forget drops what came from a peer, or everything for nil.
func (c *cache) forget(from *node.Peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, element := range c.entries {
		if from == nil || element.Value.(*cached).from == from {
			c.remove(element)
		}
	}
}
