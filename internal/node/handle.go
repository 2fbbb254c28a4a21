package node

// A Handle is what co.Node is defined as. It has no methods or exported fields, so users see nothing
// of it, and the library converts between the two with the compiler's checks.
type Handle struct{ node *Node }

// A PeerHandle is to co.Peer what a Handle is to co.Node.
type PeerHandle struct{ peer *Peer }

// Of returns the node behind a *co.Node.
func Of[H ~struct{ node *Node }](h *H) *Node { return Handle(*h).node }

// PeerOf returns the peer behind a *co.Peer.
func PeerOf[H ~struct{ peer *Peer }](h *H) *Peer { return PeerHandle(*h).peer }

// Handle converts to the one *co.Node that stands for n.
func (n *Node) Handle() *Handle { return &n.handle }

// Handle converts to the one *co.Peer that stands for p.
func (p *Peer) Handle() *PeerHandle { return &p.handle }
