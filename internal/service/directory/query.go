package directory

import (
	"slices"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
)

const (
	kindQuery  = wire.DirectoryKinds + iota + 1 // number, deep, keys
	kindAnswer                                  // number, status, node, its addresses, hits
	kindNudge
)

const (
	keysPerQuery = 512
	maxQueries   = 1 << 16 // that wait for answers, this node's and those it relays
)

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
}

// A query waits for the answers of the peers it went to. Its functions run under Directory.mu.
type query struct {
	keys     int
	waiting  []*node.Peer
	busy     bool
	onAnswer func(from *node.Peer, a answer)
	onDone   func(busy bool)
}

// ask sends q to peers, of which there is at least one, and returns its number.
func (d *Directory) ask(peers []*node.Peer, keys []Key, deep bool, q *query) uint64 {
	d.lastQuery++
	id := d.lastQuery
	f := make(wire.Fields, 0, 16+20*len(keys)).Uint(id).Bool(deep).Count(len(keys))
	for _, k := range keys {
		if f = f.Bool(k.ID != uuid.Nil); k.ID != uuid.Nil {
			f = f.ID(k.ID)
		} else {
			f = f.Text(k.Name)
		}
	}
	q.keys, q.waiting = len(keys), slices.Clone(peers)
	d.queries[id] = q
	for _, p := range peers {
		p.Notify(kindQuery, f)
	}
	return id
}

// peers lists those who can be asked. One whose link has ended may have been through PeerGone.
func (d *Directory) peers(except *node.Peer) []*node.Peer {
	return slices.DeleteFunc(d.node.Peers(), func(p *node.Peer) bool { return p == except || p.Err() != nil })
}

func (d *Directory) answered(id uint64, q *query, by *node.Peer) {
	if i := slices.Index(q.waiting, by); i >= 0 {
		if q.waiting = slices.Delete(q.waiting, i, i+1); len(q.waiting) == 0 {
			delete(d.queries, id)
			q.onDone(q.busy)
		}
	}
}

// Receive implements node.Service.
func (d *Directory) Receive(from *node.Peer, m link.Message) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := wire.Read(m.Data)
	switch m.Kind {
	case kindQuery:
		d.onQuery(from, &r)
	case kindAnswer:
		d.onAnswer(from, &r)
	case kindNudge:
		d.nudge(from, true)
	}
	return r.Err()
}

func (d *Directory) onQuery(from *node.Peer, r *wire.Reader) {
	id, deep := r.Uint(), r.Bool()
	here := answer{node: d.node.ID()}
	var missed []Key
	var missedAt []int
	for i := range r.Below(keysPerQuery + 1) {
		var k Key
		if r.Bool() {
			k.ID = r.ID()
		} else {
			k.Name = r.Text()
		}
		if e, ok := d.local(k); ok {
			here.hits = append(here.hits, hit{i, e})
			continue
		}
		missed, missedAt = append(missed, k), append(missedAt, i)
		if k.ID == uuid.Nil {
			d.curious[from] = d.curious[from] || deep
		}
	}
	var others []*node.Peer
	if deep && len(missed) > 0 {
		others = d.peers(from)
	}
	switch {
	case r.Err() != nil:
	case len(others) == 0:
		reply(from, id, complete, here)
	case len(d.queries) >= maxQueries:
		reply(from, id, busy, here)
	default:
		if len(here.hits) > 0 {
			reply(from, id, partial, here)
		}
		d.ask(others, missed, false, &query{
			onAnswer: func(owner *node.Peer, a answer) {
				for i := range a.hits {
					a.hits[i].index = missedAt[a.hits[i].index]
				}
				a.node, a.addresses = owner.ID(), owner.Addresses()
				reply(from, id, partial, a)
			},
			onDone: func(bool) { reply(from, id, complete, answer{}) },
		})
	}
}

func reply(to *node.Peer, id, status uint64, a answer) {
	f := make(wire.Fields, 0, 64+32*len(a.hits)).Uint(id).Uint(status).ID(a.node).Texts(a.addresses).Count(len(a.hits))
	for _, h := range a.hits {
		f = f.Count(h.index).Uint(uint64(h.Kind)).ID(h.ID).Text(h.Name).Uint(h.Handle)
	}
	to.Notify(kindAnswer, f)
}

func (d *Directory) onAnswer(from *node.Peer, r *wire.Reader) {
	id, status := r.Uint(), r.Uint()
	q := d.queries[id]
	if q == nil || !slices.Contains(q.waiting, from) {
		return
	}
	a := answer{node: r.ID(), addresses: from.Resolve(r.Texts(wire.MaxAddresses))}
	a.hits = make([]hit, r.Below(q.keys+1))
	for i := range a.hits {
		h := &a.hits[i]
		// A newer release's kind must not wrap around to a known one.
		h.index, h.Kind, h.ID, h.Name, h.Handle = r.Below(q.keys), Kind(min(r.Uint(), 255)), r.ID(), r.Text(), r.Uint()
	}
	if r.Err() != nil {
		return
	}
	if len(a.hits) > 0 {
		q.onAnswer(from, a)
	}
	if status != partial {
		q.busy = q.busy || status == busy
		d.answered(id, q, from)
	}
}
