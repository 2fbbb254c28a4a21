package node

import "github.com/collage/collage/internal/encoding/wire"

// upkeep is the service that handles a link's own messages.
type upkeep struct{}

func init() { Provide(wire.Link, func(*Node) Service { return upkeep{} }) }

func (upkeep) Receive(from *Peer, m Message) error {
	r := wire.Read(m.Data)
	switch m.Kind {
	case wire.KindPing:
		from.onPing(&r)
	case wire.KindPong:
		from.suspected.Store(false)
		from.onPong(&r)
	case wire.KindAddresses:
		addresses := r.Texts(wire.MaxAddresses)
		from.addresses.Store(&addresses)
	case wire.KindCastAck, wire.KindCastLost:
		epoch, casts, read := r.Uint(), r.Uint(), r.Uint()
		for _, h := range from.hearers {
			if r.Err() == nil {
				h.onAck(m.Kind, epoch, casts, read)
			}
		}
	}
	return r.Err()
}

func (upkeep) PeerJoined(p *Peer) {
	p.ping()
	p.node.readvertise(p) // a listener may have come or gone during the handshake
	for _, h := range p.hearers {
		h.start()
	}
}

func (upkeep) PeerGone(p *Peer) { p.stopHearing() }

func (upkeep) Close() {}

func (p *Peer) stopHearing() {
	for _, h := range p.hearers {
		h.stop()
	}
}

// suspect marks a peer that has stopped following a group, until it shows that it is running.
func (p *Peer) suspect() {
	p.suspected.Store(true)
	p.ping()
}
