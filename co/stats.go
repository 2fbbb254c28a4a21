package co

import "github.com/collage/collage/multicast"

// Stats is a node's counters at one moment.
type Stats struct {
	Groups []GroupStats
}

// GroupStats is the state of a multicast group in Config.Listen.
type GroupStats struct {
	Address string
	Peers   int // that are known to hear the group; the others get unicast
	multicast.Stats
}

// Stats returns the node's counters.
func (n *Node) Stats() Stats {
	var s Stats
	for _, g := range n.plane.Groups() {
		s.Groups = append(s.Groups, GroupStats{g.Address, g.Peers, multicast.Stats(g.Stats)})
	}
	return s
}
