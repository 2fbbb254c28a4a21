package directory

import "strings"

const (
	// A peer whose watches cost more than this is nudged for any name instead.
	maxWatchBytes = 2 << 20
	watchOverhead = 512 // what one costs beside its name
)

// watches has the names that peers have missed, each until that peer's next nudge.
type watches struct {
	all        map[string]map[*peer]struct{}
	deep       map[string]map[*peer]struct{} // of those, who also looked on this node's peers
	overflowed map[*peer]bool                // and whether any of its queries was deep
}

// A watch counts a peer's deep queries for a name, and has the number of the last.
type watch struct{ queries, last uint64 }

func newWatches() watches {
	return watches{
		all:        map[string]map[*peer]struct{}{},
		deep:       map[string]map[*peer]struct{}{},
		overflowed: map[*peer]bool{},
	}
}

// add keeps no part of name.
func (w *watches) add(p *peer, name string, query uint64, deep bool) {
	_, known := p.watched[name]
	if !known && p.watchBytes+len(name)+watchOverhead > maxWatchBytes {
		w.overflowed[p] = w.overflowed[p] || deep
		return
	}
	if name = strings.Clone(name); !known {
		if p.watched == nil {
			p.watched = map[string]watch{}
		}
		p.watched[name] = watch{}
		p.watchBytes += len(name) + watchOverhead
		add(w.all, name, p)
	}
	if deep {
		p.watched[name] = watch{p.watched[name].queries + 1, query}
		add(w.deep, name, p)
	}
}

// answered spares p a nudge if its only deep query for name has found it. p may still rely on its miss here.
func (w *watches) answered(p *peer, name string, query uint64) {
	if p.watched[name] == (watch{1, query}) {
		remove(w.deep, name, p)
	}
}

func (w *watches) drop(p *peer) {
	for name := range p.watched {
		remove(w.all, name, p)
		remove(w.deep, name, p)
	}
	delete(w.overflowed, p)
	p.watched, p.watchBytes = nil, 0
}

// nudge ends all of p's watches, as it will ask again for what it still wants.
func (w *watches) nudge(p *peer) {
	w.drop(p)
	p.link.Notify(kindNudge, nil)
}

// published nudges those who missed name on this node.
func (w *watches) published(name string) {
	for p := range w.all[name] {
		w.nudge(p)
	}
	w.nudgeOverflowed(nil, false)
}

// foundOn nudges those who missed name on this node's peers.
func (w *watches) foundOn(owner *peer, name string) {
	for p := range w.deep[name] {
		if p != owner {
			w.nudge(p)
		}
	}
}

func (w *watches) nudgeOverflowed(except *peer, deepOnly bool) {
	for p, deep := range w.overflowed {
		if p != except && (deep || !deepOnly) {
			w.nudge(p)
		}
	}
}

// deepNames lists the names that others would find on p.
func (w *watches) deepNames(p *peer) (keys []Key) {
	for name, watchers := range w.deep {
		if _, own := watchers[p]; !own || len(watchers) > 1 {
			keys = append(keys, Key{Name: name})
		}
	}
	return keys
}
