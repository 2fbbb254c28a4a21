package directory

import "github.com/google/uuid"

// Counts is a directory's state, in numbers.
type Counts struct {
	Peers, Missing, Watched, Overflowed, Locations, Relayed int
	// Open counts the queries that wait for answers, and the refreshes that are due.
	Open int
	// Sent counts the queries to the present peers.
	Sent, Wakeups int
}

const (
	MaxWatches   = maxWatchBytes / watchOverhead
	MaxLocations = maxLocations
)

func (d *Directory) Counts() Counts {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := Counts{
		Peers: len(d.peers), Missing: len(d.missing), Watched: len(d.watches.all), Overflowed: len(d.watches.overflowed),
		Locations: len(d.locations), Relayed: d.relayed, Wakeups: d.wakeups,
	}
	for _, p := range d.peers {
		c.Sent += int(p.lastQuery)
		if c.Open += len(p.queries); p.timer != nil {
			c.Open++
		}
	}
	return c
}

// DeepWatchers counts the peers that wait for name to appear on this node's peers.
func (d *Directory) DeepWatchers(name string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.watches.deep[name])
}

// Knows reports whether PeerJoined has run for that node.
func (d *Directory) Knows(id uuid.UUID) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.peers[d.node.Peer(id)]
	return p != nil && p.changed > 0
}

// Stall keeps the directory from answering until resume is called.
func (d *Directory) Stall() (resume func()) {
	d.mu.Lock()
	return d.mu.Unlock
}

// SetBusy fills or empties the table of relayed queries.
func (d *Directory) SetBusy(busy bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if busy {
		d.relayed += maxRelayed
	} else {
		d.relayed -= maxRelayed
	}
}
