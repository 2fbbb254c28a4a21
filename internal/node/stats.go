package node

import "sync/atomic"

// traffic counts a link's bytes, after compression and before encryption.
type traffic struct{ sent, received atomic.Uint64 }

// Traffic is the bytes that the link has carried, and those that wait to be sent.
func (p *Peer) Traffic() (sent, received uint64, queued int64) {
	return p.traffic.sent.Load(), p.traffic.received.Load(), max(p.control.bytes.Load()+p.bulk.bytes.Load(), 0)
}

// Turnover counts the peers that have joined, said goodbye, and been lost.
func (n *Node) Turnover() (joined, left, lost uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.joined, n.left, n.lost
}
