package codec

import (
	"slices"
	"unsafe"
)

// Each pointee has a holder, so the references from holders form a tree that spans the graph. Only a pointee
// that has lost its holder's reference, and those that it holds, can have become unreachable. These are the
// suspects. Whichever has more references than the suspects account for is reached from outside, and so
// is all that it refers to. The cost follows the number of suspects, and not the size of the graph.

// A collector finds what a Diff has made unreachable.
type collector struct {
	*graph
	journal  *journal            // takes the new holders
	changes  map[*pointee][]edge // by whose references they are
	suspects []*pointee
	scratch  []*pointee
}

// collect lists in g.dead what the root no longer reaches. Those stay suspects.
func (g *graph) collect(j *journal) {
	if !slices.ContainsFunc(g.edges, func(e edge) bool { return e.n < 0 && g.mayHold(e.from, e.to) }) {
		return
	}
	c := collector{graph: g, journal: j, changes: map[*pointee][]edge{}}
	for rest := g.edges; len(rest) > 0; { // a pointee's edges are noted in one go
		n := 1
		for n < len(rest) && rest[n].from == rest[0].from {
			n++
		}
		c.changes[rest[0].from] = rest[:n]
		c.suspectLost(rest[:n])
		rest = rest[n:]
	}
	c.suspectHeld()
	c.clearReached()
	for _, t := range c.suspects {
		if t.suspicion > 0 {
			g.dead, g.current = append(g.dead, t), t
			for _, to := range c.referents(t) {
				g.count(to, -1)
			}
		}
	}
}

func (g *graph) mayHold(from, to *pointee) bool {
	return to.number > 0 && (to.holder == from || to.holder == nil)
}

func (c *collector) suspect(from, to *pointee) {
	if to.suspicion == 0 && c.mayHold(from, to) {
		to.suspicion, c.suspects = 1, append(c.suspects, to)
	}
}

func netChanges(edges []edge) map[*pointee]int32 {
	net := make(map[*pointee]int32, len(edges))
	for _, e := range edges {
		net[e.to] += e.n
	}
	return net
}

// suspectLost takes one pointee's edges. A reference that has only moved within it is not lost.
func (c *collector) suspectLost(edges []edge) {
	if slices.ContainsFunc(edges, func(e edge) bool { return e.n < 0 }) {
		net := netChanges(edges)
		for _, e := range edges {
			if net[e.to] < 0 {
				c.suspect(e.from, e.to)
			}
		}
	}
}

// suspectHeld adds what the suspects hold, and counts their references to each other.
func (c *collector) suspectHeld() {
	var referents []*pointee
	for i := 0; i < len(c.suspects); i++ {
		for _, to := range c.referents(c.suspects[i]) {
			c.suspect(c.suspects[i], to)
			referents = append(referents, to)
		}
	}
	for _, to := range referents {
		if to.suspicion > 0 {
			to.suspicion++
		}
	}
}

// clearReached starts with new references, so that what was moved has a known holder again.
func (c *collector) clearReached() {
	for _, e := range c.edges {
		if e.n > 0 && e.from.suspicion == 0 {
			c.clear(e.to, e.from)
		}
	}
	for _, t := range c.suspects {
		if t.references >= t.suspicion {
			c.clear(t, nil)
		}
	}
}

// clear frees t and all that it reaches from suspicion.
func (c *collector) clear(t, holder *pointee) {
	var reached []*pointee
	reach := func(t, holder *pointee) {
		if t.suspicion > 0 {
			t.suspicion, reached = 0, append(reached, t)
			c.journal.setPointer(unsafe.Pointer(&t.holder), unsafe.Pointer(holder))
		}
	}
	reach(t, holder)
	for i := 0; i < len(reached); i++ {
		for _, to := range c.referents(reached[i]) {
			reach(to, reached[i])
		}
	}
}

// referents lists what t will refer to, once for each reference. The list lasts until the next call.
func (c *collector) referents(t *pointee) []*pointee {
	c.scratch = c.scratch[:0]
	if !c.isNew(t) {
		t.plan.eachReference(t.copy, func(p *Plan, address unsafe.Pointer) { c.scratch = append(c.scratch, c.find(p, address)) })
	}
	edges := c.changes[t]
	if len(edges) == 0 {
		return c.scratch
	}
	gone := map[*pointee]int{}
	for _, e := range edges {
		if e.n > 0 {
			c.scratch = append(c.scratch, e.to)
		} else {
			gone[e.to]++
		}
	}
	return slices.DeleteFunc(c.scratch, func(to *pointee) bool {
		if gone[to] == 0 {
			return false
		}
		gone[to]--
		return true
	})
}
