package directory

import (
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
)

// A master's node introduces its standbys' nodes to its followers' nodes, which then keep links to them.
// So a follower finds the successor also if the master was its only peer, and loses no time in dialling.

const (
	// introductionLife is how long a standby's node is dialled without success.
	introductionLife = time.Minute
	maxIntroduced    = 64
)

// A Role is what a node does with a peer's masters. A link's roles last as long as it does.
type Role uint8

// The roles. A standby follows too.
const (
	Plain Role = iota
	Follower
	Standby
)

// Declare tells a master's node of a role that this node has taken.
func (d *Directory) Declare(to *node.Peer, role Role) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if to != d.node.Self() && to.Err() == nil && to.Supports(wire.FeatureFailover) && d.peer(to).declared < role {
		d.peer(to).declared = role
		to.Notify(kindRole, wire.Fields{}.Uint(uint64(role)))
	}
}

func (d *Directory) onRole(p *peer, role Role) {
	was := p.role
	if p.role = max(was, role); p.role == was {
		return
	}
	for _, other := range d.peers {
		if other != p && was == Plain && other.role == Standby {
			introduce(other, p)
		}
		if other != p && role == Standby && other.role != Plain {
			introduce(p, other)
		}
	}
}

func introduce(standby, to *peer) {
	to.link.Notify(kindIntroduction, wire.Fields{}.ID(standby.link.ID()).Texts(standby.link.Addresses()))
}

func (d *Directory) onIntroduction(from *peer, r *wire.Reader) {
	id, addresses := r.ID(), from.link.Resolve(r.Texts(wire.MaxAddresses))
	if r.Err() != nil || from.declared == Plain || id == d.node.ID() || d.introduced[id] || len(d.introduced) >= maxIntroduced {
		return
	}
	d.introduced[id] = true
	d.node.Go(func() { d.keepLinked(id, addresses) })
}

func (d *Directory) keepLinked(id uuid.UUID, addresses []string) {
	d.node.KeepLinked(id, addresses, introductionLife)
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.introduced, id)
}
