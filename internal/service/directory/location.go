package directory

import "slices"

// maxLocations bounds the cache. A key that has fallen out of it is relayed to all peers again.
const maxLocations = 1 << 14

// A location is what relaying a key has shown of which peers have it.
type location struct {
	owners  []*peer // who had it when last asked
	asked   uint64  // Directory.clock when the others were asked
	skipped *peer   // for a name: who was left out then, as the asker

	open      int       // for an id: peers that have yet to answer
	followers []request // for an id: later requests that share those answers
}

func (d *Directory) location(k Key) *location {
	if l := d.locations[k]; l != nil {
		return l
	}
	return d.newLocation(k)
}

func (d *Directory) newLocation(k Key) *location {
	if len(d.locations) >= maxLocations {
		for arbitrary := range d.locations {
			delete(d.locations, arbitrary)
			break
		}
	}
	l := &location{}
	d.locations[k] = l
	return l
}

func (l *location) liveOwners(except *peer) []*peer {
	l.owners = slices.DeleteFunc(l.owners, func(p *peer) bool { return p.link == nil })
	return without(slices.Clone(l.owners), except)
}

// candidates lists who may have a name, and counts them as asked. Each of the others
// has missed it or has yet to answer, and will nudge if it gets it.
func (d *Directory) candidates(l *location, asker *peer) []*peer {
	stale := d.changedSince(l.asked)
	if p := l.skipped; p != nil && p.link != nil && p.changed <= l.asked {
		stale = append(stale, p)
	}
	peers := l.liveOwners(asker)
	l.asked, l.skipped = d.clock, nil
	for _, p := range stale {
		if p == asker {
			l.skipped = p
		} else if !slices.Contains(l.owners, p) {
			peers = append(peers, p)
		}
	}
	return peers
}

func without(peers []*peer, p *peer) []*peer {
	return slices.DeleteFunc(peers, func(other *peer) bool { return other == p })
}
