package directory

import (
	"slices"

	"github.com/google/uuid"
)

// Past either of these, a deep query is answered as busy.
const (
	maxRelays  = 1 << 16 // peers' queries that are open
	maxRelayed = 1 << 18 // queries that are open on their behalf
)

// A relay is a peer's deep query, while this node asks on.
type relay struct {
	asker  *peer
	number uint64
	keys   []Key
	open   int // queries sent, and requests that follow another relay's
}

// A request is one key of a relay.
type request struct {
	*relay
	index    int
	location *location
	guessed  bool // an id that went to its likely owner alone
}

func (r request) key() Key { return r.keys[r.index] }

// forward sends each of the keys at those indexes to the peers that may have it.
func (d *Directory) forward(r *relay, indexes []int, mayGuess bool) {
	batches := map[*peer][]request{}
	for _, i := range indexes {
		req := request{relay: r, index: i, location: d.location(r.keys[i])}
		var peers []*peer
		if req.key().ID == uuid.Nil {
			peers = d.candidates(req.location, r.asker)
		} else {
			req, peers = d.routeID(req, mayGuess)
		}
		for _, p := range peers {
			batches[p] = append(batches[p], req)
		}
	}
	for p, batch := range batches {
		d.forwardTo(p, r, batch)
	}
}

// routeID chooses whom to ask for an id. Nobody nudges for one, so only a hit can be remembered.
func (d *Directory) routeID(req request, mayGuess bool) (request, []*peer) {
	l := req.location
	if mayGuess {
		peers := l.liveOwners(req.asker)
		if p := d.peers[d.node.Peer(req.key().ID)]; p != nil && p != req.asker {
			peers = []*peer{p}
		}
		if req.guessed = len(peers) > 0; req.guessed {
			return req, peers
		}
	}
	// An id is published before anyone can know it, so recent misses hold unless a peer has joined.
	if l.open > 0 && l.asked == d.clock && len(l.owners) == 0 {
		l.followers = append(l.followers, req)
		d.begin(req.relay)
		return req, nil
	}
	peers := without(d.linked(), req.asker)
	req.location = d.newLocation(req.key())
	req.location.open, req.location.asked = len(peers), d.clock
	return req, peers
}

// forwardTo sends one query, as a batch is part of one.
func (d *Directory) forwardTo(p *peer, r *relay, batch []request) {
	keys, found := make([]Key, len(batch)), make([]bool, len(batch))
	for i, req := range batch {
		keys[i] = req.key()
	}
	d.begin(r)
	p.ask(keys, false, func(a answer) {
		a.node, a.addresses = p.link.ID(), p.link.Addresses()
		for i, h := range a.hits {
			found[h.index] = true
			a.hits[i].index = batch[h.index].index
			d.onHit(p, batch[h.index], a, h.Entry)
		}
		r.asker.reply(r.number, partial, a)
	}, func(bool) {
		var wrongGuesses []int
		for i, req := range batch {
			l := req.location
			if !found[i] {
				l.owners = without(l.owners, p)
			}
			switch {
			case req.guessed && !found[i]:
				wrongGuesses = append(wrongGuesses, req.index)
			case !req.guessed && req.key().ID != uuid.Nil:
				if l.open--; l.open == 0 {
					d.release(l)
				}
			}
		}
		d.forward(r, wrongGuesses, false)
		d.end(r)
	})
}

// onHit tells the others who wait for req's key that owner has it.
func (d *Directory) onHit(owner *peer, req request, a answer, e Entry) {
	l := req.location
	isNews := !slices.Contains(l.owners, owner)
	if isNews {
		l.owners = append(l.owners, owner)
	}
	if req.key().ID != uuid.Nil {
		for _, f := range l.followers {
			f.asker.reply(f.number, partial, answer{a.node, a.addresses, []hit{{f.index, e}}})
		}
		d.release(l)
		return
	}
	d.watches.answered(req.asker, req.key().Name, req.number)
	if isNews {
		d.watches.foundOn(owner, req.key().Name)
		d.watches.nudgeOverflowed(owner, true)
	}
}

func (d *Directory) release(l *location) {
	for _, f := range l.followers {
		d.end(f.relay)
	}
	l.followers = nil
}

func (d *Directory) begin(r *relay) {
	d.relayed++
	if r.open++; r.open == 1 {
		d.relays++
	}
}

func (d *Directory) end(r *relay) {
	d.relayed--
	if r.open--; r.open == 0 {
		d.relays--
		r.asker.reply(r.number, complete, answer{})
	}
}
