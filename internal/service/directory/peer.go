package directory

import (
	"container/list"
	"time"

	"github.com/collage/collage/internal/node"
)

// A peer is what the directory keeps about one link. Directory.mu guards it.
type peer struct {
	link      *node.Peer // nil once it is gone
	dir       *Directory
	queries   map[uint64]*query
	lastQuery uint64

	changed uint64        // Directory.clock at its join or last nudge; its earlier misses no longer hold
	element *list.Element // in Directory.changes

	timer      *time.Timer // set while a refresh is due
	refreshed  time.Time
	pause      time.Duration
	refreshing int // open queries of refreshes

	watched    map[string]watch
	watchBytes int

	role, declared Role // its own, and this node's
}

// peer returns the state of a link, whose first message may come before PeerJoined.
func (d *Directory) peer(link *node.Peer) *peer {
	p := d.peers[link]
	if p == nil {
		p = &peer{link: link, dir: d, queries: map[uint64]*query{}}
		p.element = d.changes.PushFront(p)
		d.peers[link] = p
	}
	return p
}

// linked lists those who can be asked. One whose link has ended may have been through PeerGone.
func (d *Directory) linked() (peers []*peer) {
	for _, link := range d.node.Peers() {
		if link.Err() == nil {
			peers = append(peers, d.peer(link))
		}
	}
	return peers
}

// changedSince lists the peers that have joined or nudged after that reading of the clock.
func (d *Directory) changedSince(clock uint64) (peers []*peer) {
	for e := d.changes.Back(); e != nil && e.Value.(*peer).changed > clock; e = e.Prev() {
		peers = append(peers, e.Value.(*peer))
	}
	return peers
}

// onChange notes that p may have names that it has not been asked for, or has missed.
func (d *Directory) onChange(p *peer) {
	d.clock++
	p.changed = d.clock
	d.changes.MoveToBack(p.element)
	d.watches.nudgeOverflowed(p, true)
	d.scheduleRefresh(p)
}

// PeerJoined implements node.Greeter.
func (d *Directory) PeerJoined(link *node.Peer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tellAll(d.peer(link))
	d.onChange(d.peer(link))
}

// PeerGone implements node.Service.
func (d *Directory) PeerGone(link *node.Peer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.peer(link)
	delete(d.peers, link)
	d.changes.Remove(p.element)
	d.watches.drop(p)
	if p.timer != nil {
		p.timer.Stop()
	}
	queries := p.queries
	p.link, p.queries = nil, nil
	for _, q := range queries {
		q.listener.onDone(p, false)
	}
}
