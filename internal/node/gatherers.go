package node

import (
	"sync"
	"sync/atomic"
)

// gatherers are the lanes that hold back messages, which must go before anyone waits for an answer.
type gatherers struct {
	waits atomic.Uint32
	any   atomic.Bool

	mu    sync.Mutex
	lanes map[*controlLane]struct{}
}

func (g *gatherers) add(c *controlLane) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lanes == nil {
		g.lanes = map[*controlLane]struct{}{}
	}
	g.lanes[c] = struct{}{}
	g.any.Store(true)
}

func (g *gatherers) remove(c *controlLane) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.lanes, c)
	g.any.Store(len(g.lanes) > 0)
}

// Rest is for a goroutine that is about to block on the network outside Wait.
func (n *Node) Rest() {
	n.flush()
	n.poller.Rest()
}

// flush sends the messages that a burst has gathered.
func (n *Node) flush() {
	g := &n.gathering
	g.waits.Add(1)
	if !g.any.Load() {
		return
	}
	lanes := make([]*controlLane, 0, 32)
	g.mu.Lock()
	for c := range g.lanes {
		lanes = append(lanes, c)
	}
	g.mu.Unlock()
	for _, c := range lanes {
		c.flush()
	}
}
