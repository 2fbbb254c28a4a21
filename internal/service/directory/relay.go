package directory

import (
	"cmp"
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
	location *location // for an id. A name's is looked up, so that the cache alone holds it.
	index    int32
	guessed  bool // an id that went to its likely owner alone
	found    bool
}

func (r request) key() Key { return r.keys[r.index] }

// forward sends each of the keys at those indexes to the peers that may have it.
func (d *Directory) forward(r *relay, indexes []int, mayGuess bool) {
	batches := map[*peer]batch{}
	for _, i := range indexes {
		req := request{relay: r, index: int32(i)}
		var peers []*peer
		if l := d.location(req.key()); req.key().ID == uuid.Nil {
			peers = d.candidates(l, r.asker)
		} else {
			req.location = l
			req, peers = d.routeID(req, mayGuess)
		}
		for _, p := range peers {
			batches[p] = append(batches[p], req)
		}
	}
	for p, b := range batches {
		keys := make([]Key, len(b))
		for i, req := range b {
			keys[i] = req.key()
		}
		d.begin(r)
		p.ask(keys, false, b)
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

// A batch is the requests of one relay that go to one peer, in one query. It is that query's listener.
type batch []request

func (b batch) onAnswer(p *peer, a answer) {
	a.node, a.addresses = p.link.ID(), p.link.Addresses()
	for i, h := range a.hits {
		b[h.index].found = true
		a.hits[i].index = int(b[h.index].index)
		p.dir.onHit(p, b[h.index], a, h.Entry)
	}
	b[0].asker.reply(b[0].number, partial, a)
}

func (b batch) onDone(p *peer, _ bool) {
	d := p.dir
	var wrongGuesses []int
	for _, req := range b {
		l := cmp.Or(req.location, d.locations[req.key()])
		if !req.found && l != nil {
			l.owners = without(l.owners, p)
		}
		switch {
		case req.guessed && !req.found:
			wrongGuesses = append(wrongGuesses, int(req.index))
		case !req.guessed && req.key().ID != uuid.Nil:
			if l.open--; l.open == 0 {
				d.release(l)
			}
		}
	}
	d.forward(b[0].relay, wrongGuesses, false)
	d.end(b[0].relay)
}

// onHit tells the others who wait for req's key that owner has it.
func (d *Directory) onHit(owner *peer, req request, a answer, e Entry) {
	l := req.location
	if l == nil {
		l = d.location(req.key())
	}
	isNews := !slices.Contains(l.owners, owner)
	if isNews {
		l.owners = append(l.owners, owner)
	}
	if req.key().ID != uuid.Nil {
		for _, f := range l.followers {
			f.asker.reply(f.number, partial, answer{node: a.node, addresses: a.addresses, hits: []hit{{int(f.index), e}}})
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
