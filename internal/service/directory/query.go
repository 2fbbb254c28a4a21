package directory

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
)

const (
	kindQuery  = wire.DirectoryKinds + iota + 1 // number, deep, keys
	kindAnswer                                  // number, status, node, its addresses, hits
	kindNudge

	// With wire.FeatureFailover.
	kindClaims       // each a name, an epoch and a start
	kindRankedAnswer // kindAnswer, with an epoch after each hit
	kindRole         // role
	kindIntroduction // node, its addresses
)

const keysPerQuery = 512

// The status of an answer.
const (
	partial = iota
	complete
	busy // complete, but the peers beyond were not asked
)

// A hit is an entry that matches the key at index.
type hit struct {
	index int
	Entry
}

// An answer is what one node has of a query's keys.
type answer struct {
	node      uuid.UUID
	addresses []string // set when the node is not the sender
	hits      []hit
	unranked  bool // it came through a node that drops epochs
}

// place is where a hit is.
func (a answer) place(h hit) place { return place{h.Entry, a.node, a.addresses, a.unranked} }

// scratch is reused from message to message, as a lookup of many keys would else make much garbage.
type scratch struct {
	keys   []Key
	hits   []hit
	fields wire.Fields
}

// A listener takes the answers to queries, under Directory.mu.
type listener interface {
	onAnswer(from *peer, a answer)
	onDone(from *peer, busy bool)
}

// callbacks make a listener of two functions.
type callbacks struct {
	answer func(answer)
	done   func(busy bool)
}

func (c callbacks) onAnswer(_ *peer, a answer) { c.answer(a) }
func (c callbacks) onDone(_ *peer, busy bool)  { c.done(busy) }

// A query waits for a peer's answers.
type query struct {
	to          *peer
	number      uint64
	first, keys int // its part of the keys that were given to ask
	listener    listener
}

func (q *query) isOpen() bool { return q.to.queries[q.number] != nil }

func (q *query) abandon() { delete(q.to.queries, q.number) }

// ask sends keys in as many queries as they need. A hit's index counts from the first of all keys.
func (p *peer) ask(keys []Key, deep bool, by listener) (queries []*query) {
	for first := 0; first < len(keys); first += keysPerQuery {
		part := keys[first:min(first+keysPerQuery, len(keys))]
		p.lastQuery++
		f := p.dir.scratch.fields[:0].Uint(p.lastQuery).Bool(deep).Count(len(part))
		for _, k := range part {
			if f = f.Bool(k.ID != uuid.Nil); k.ID != uuid.Nil {
				f = f.ID(k.ID)
			} else {
				f = f.Text(k.Name)
			}
		}
		q := &query{p, p.lastQuery, first, len(part), by}
		p.queries[q.number] = q
		queries = append(queries, q)
		p.link.Notify(kindQuery, f)
		p.dir.scratch.fields = f
	}
	return queries
}

// Receive implements node.Service.
func (d *Directory) Receive(from *node.Peer, m link.Message) error {
	d.mu.Lock()
	defer d.unlock()
	r := wire.Read(m.Data)
	switch m.Kind {
	case kindQuery:
		d.onQuery(d.peer(from), &r)
	case kindAnswer, kindRankedAnswer:
		d.peer(from).onAnswer(&r, m.Kind == kindRankedAnswer)
	case kindClaims:
		d.onClaims(d.peer(from), &r)
	case kindRole:
		d.onRole(d.peer(from), Role(min(r.Uint(), uint64(Standby))))
	case kindIntroduction:
		d.onIntroduction(d.peer(from), &r)
	case kindNudge:
		d.onChange(d.peer(from))
	}
	return r.Err()
}

func (d *Directory) onQuery(from *peer, r *wire.Reader) {
	number, deep := r.Uint(), r.Bool()
	keys := slices.Grow(d.scratch.keys[:0], keysPerQuery)[:r.Below(keysPerQuery+1)]
	d.scratch.keys = keys
	defer clear(keys)
	for i := range keys {
		if r.Bool() {
			keys[i].ID = r.ID()
		} else {
			name := r.Bytes() // not copied unless it is kept, so a query that is turned away leaves no garbage
			keys[i].Name = unsafe.String(unsafe.SliceData(name), len(name))
		}
	}
	if r.Err() != nil {
		return
	}
	here := answer{node: d.node.ID(), hits: d.scratch.emptyHits()}
	var missed []int
	for i, k := range keys {
		switch e, ok := d.local(k); {
		case ok:
			here.hits = append(here.hits, hit{i, e})
		case k.ID != uuid.Nil:
			missed = append(missed, i)
		case len(k.Name) > MaxName:
			keys[i].Name = "" // nothing has it, and the relay must not hold it
		default:
			missed = append(missed, i)
			d.watches.add(from, k.Name, number, deep)
		}
	}
	switch {
	case !deep || len(missed) == 0:
		from.reply(number, complete, here)
	case d.relays >= maxRelays || d.relayed >= maxRelayed:
		from.reply(number, busy, here)
	default:
		onward := &relay{asker: from, number: number, keys: slices.Clone(keys)}
		for i, k := range keys {
			onward.keys[i].Name = strings.Clone(k.Name)
		}
		if d.forward(onward, missed, true); onward.open == 0 {
			from.reply(number, complete, here)
		} else if len(here.hits) > 0 {
			from.reply(number, partial, here)
		}
	}
}

func (s *scratch) emptyHits() []hit {
	s.hits = slices.Grow(s.hits[:0], keysPerQuery)
	return s.hits
}

func (p *peer) reply(number, status uint64, a answer) {
	if p.link == nil {
		return
	}
	f := p.dir.scratch.fields[:0].Uint(number).Uint(status).ID(a.node).Texts(a.addresses).Count(len(a.hits))
	kind := kindAnswer
	if p.link.Supports(wire.FeatureFailover) && slices.ContainsFunc(a.hits, func(h hit) bool { return h.Epoch > 0 }) {
		kind = kindRankedAnswer
	}
	for _, h := range a.hits {
		if f = f.Count(h.index).Uint(uint64(h.Kind)).ID(h.ID).Text(h.Name).Uint(h.Handle); kind == kindRankedAnswer {
			f = f.Uint(h.Epoch)
		}
	}
	p.link.Notify(kind, f)
	p.dir.scratch.fields = f
}

func (p *peer) onAnswer(r *wire.Reader, ranked bool) {
	number, status := r.Uint(), r.Uint()
	q := p.queries[number]
	if q == nil {
		return
	}
	a := answer{node: r.ID(), addresses: p.link.Resolve(r.Texts(wire.MaxAddresses))}
	a.unranked = a.node != p.link.ID() && !p.link.Supports(wire.FeatureFailover)
	a.hits = p.dir.scratch.emptyHits()[:r.Below(q.keys+1)]
	for i := range a.hits {
		h := &a.hits[i]
		// A newer release's kind must not wrap around to a known one.
		h.index, h.Kind, h.ID, h.Name, h.Handle = q.first+r.Below(q.keys), Kind(min(r.Uint(), 255)), r.ID(), r.Text(), r.Uint()
		if h.Epoch = 0; ranked {
			h.Epoch = r.Uint()
		}
	}
	if r.Err() != nil {
		return
	}
	if len(a.hits) > 0 {
		q.listener.onAnswer(p, a)
	}
	if status != partial {
		delete(p.queries, number)
		q.listener.onDone(p, status == busy)
	}
}
