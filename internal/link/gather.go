package link

import (
	"sync"
	"sync/atomic"
)

// gathering is the lanes that hold back messages, which must go before anyone waits for an answer.
type gathering struct {
	waits atomic.Uint32
	any   atomic.Bool

	mu    sync.Mutex
	lanes map[*controlLane]struct{}
}

func (g *gathering) add(c *controlLane) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lanes == nil {
		g.lanes = map[*controlLane]struct{}{}
	}
	g.lanes[c] = struct{}{}
	g.any.Store(true)
}

func (g *gathering) remove(c *controlLane) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.lanes, c)
	g.any.Store(len(g.lanes) > 0)
}

// flush sends the messages that a burst has gathered.
func (g *gathering) flush() {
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
