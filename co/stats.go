package co

import (
	"context"
	"time"

	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/multicast"
)

// Stats is a node's state and counters at one moment.
type Stats struct {
	ID     ID
	Name   string
	Labels map[string]string
	Addrs  []string
	Uptime time.Duration

	Joined, Left, Lost uint64 // peers, since the start
	Peers              []PeerStats
	Groups             []GroupStats
}

// PeerStats is the state of the link to a peer. Bytes are counted after compression, and sent bytes once their
// write has returned. Bytes that went through a multicast group are not counted.
type PeerStats struct {
	ID            ID
	Name          string
	Labels        map[string]string
	Addr          string
	RoundTrip     time.Duration // zero until it has been measured
	BytesSent     uint64
	BytesReceived uint64
	BytesQueued   int64
}

// GroupStats is the state of a multicast group in Config.Listen.
type GroupStats struct {
	Addr  string
	Peers int // that are known to hear the group; the others get unicast
	multicast.Stats
}

// Stats returns the node's counters. It sends nothing.
func (n *Node) Stats() Stats {
	self := peerFor(node.Of(n).Self())
	s := Stats{ID: n.ID(), Name: self.Name(), Labels: self.Labels(), Addrs: n.Addrs(), Uptime: time.Since(node.Of(n).Started())}
	s.Joined, s.Left, s.Lost = node.Of(n).Turnover()
	for _, p := range n.Peers() {
		ps := PeerStats{ID: p.ID(), Name: p.Name(), Labels: p.Labels(), Addr: p.Addr(), RoundTrip: node.PeerOf(p).RoundTrip()}
		ps.BytesSent, ps.BytesReceived, ps.BytesQueued = node.PeerOf(p).Traffic()
		s.Peers = append(s.Peers, ps)
	}
	for _, g := range node.Of(n).Fanout().Stats() {
		s.Groups = append(s.Groups, GroupStats{g.Address, g.Peers, multicast.Stats(g.Stats)})
	}
	return s
}

var statsCommand = NewCommand[struct{}, Stats]("co:stats")

// Stats asks the other node for its counters.
func (p *Peer) Stats(ctx context.Context) (Stats, error) {
	return statsCommand.Call(ctx, p, struct{}{})
}

func (n *Node) serveStats() {
	statsCommand.Handle(n, func(context.Context, *Peer, struct{}) (Stats, error) { return n.Stats(), nil })
}
