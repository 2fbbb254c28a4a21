package directory

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
)

const (
	// Peers are asked about themselves first, and one that is slow to say holds the deep query up this long.
	shallowTime = 50 * time.Millisecond
	// Past this many open queries to a peer, a finished search stops listening for its claim to the same name.
	maxLingering = 4096
)

// A search is one try of Find. It asks all peers twice, shallow and then deep; later news
// reaches it through Publish and refresh. Directory.mu guards it.
type search struct {
	dir        *Directory
	keys       []Key
	places     []place // a zero node means not found yet
	missing    int
	missingIDs int
	queries    []*query
	open       int  // queries of the newest round
	busy       bool // a peer has turned one of them away, or has a superseded entry, for which it sends no nudge
	round      int
	enlisted   bool // in Directory.missing
	began      time.Time
	ready      chan struct{}
}

type place struct {
	Entry
	node      uuid.UUID
	addresses []string
	unranked  bool // its epoch is not known
}

// A slot is one key of a search.
type slot struct {
	search *search
	index  int
}

var lookups poll.Pace

// patience says what a search does about a name that no peer knows.
type patience int

const (
	waitsAndWarns patience = iota
	waitsQuietly
	givesUp
)

func (d *Directory) locate(ctx context.Context, keys []Key, p patience) ([]place, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.newSearch(keys)
	defer s.finish()
	alarm := time.AfterFunc(shallowTime, func() { wait.Signal(s.ready) })
	defer alarm.Stop()

	s.ask(false)
	s.began = time.Now()
	askAt, warnAt := s.began.Add(shallowTime), s.began.Add(node.WarnAfter)
	if p != waitsAndWarns {
		warnAt = time.Time{}
	}
	for deep, pause := false, minPause; s.missing > 0 && !d.closed; {
		now, wanted := time.Now(), !deep || s.busy
		switch {
		case wanted && !now.Before(askAt) || !deep && s.open == 0:
			if !deep {
				s.enlist()
			}
			s.ask(true)
			deep, askAt, pause = true, now.Add(pause), min(2*pause, maxPause)
			continue
		case !wanted && s.open == 0 && (s.missingIDs > 0 || p == givesUp):
			return nil, fmt.Errorf("%v %w on this node, its peers or theirs", s.firstMissing(p != givesUp), fault.ErrNotFound)
		case !warnAt.IsZero() && !now.Before(warnAt):
			warnAt = time.Time{}
			d.node.Log().Warn("still waiting for a master", "name", s.firstMissing(false).String(), "peers", len(d.peers))
		}
		if wanted {
			alarm.Reset(askAt.Sub(now))
		} else if !warnAt.IsZero() {
			alarm.Reset(warnAt.Sub(now))
		}
		d.mu.Unlock()
		err := d.node.Wait(ctx, s.ready, &lookups)
		d.mu.Lock()
		if err != nil && s.missing > 0 {
			return nil, fmt.Errorf("%v %w%s: %w", s.firstMissing(false), fault.ErrNotFound, d.isolation(), err)
		}
	}
	if d.closed {
		return nil, node.ErrClosed
	}
	return s.places, nil
}

// Wanted lists at most so many names that this node has been waiting for, for at least a time.
// The library's own are left out, as a voter waits for others that may never be started.
func (d *Directory) Wanted(since time.Duration, most int) (names []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key, slots := range d.missing {
		for waiting := range slots {
			if key.ID == uuid.Nil && !strings.HasPrefix(key.Name, "co:") && len(names) < most && time.Since(waiting.search.began) >= since {
				names = append(names, key.Name)
				break
			}
		}
	}
	return names
}

// isolation tells a forgotten Join from a wrong name.
func (d *Directory) isolation() string {
	if len(d.linked()) > 0 {
		return ""
	}
	return " (this node has no peers; see Config.Join)"
}

func (d *Directory) newSearch(keys []Key) *search {
	s := &search{dir: d, keys: keys, places: make([]place, len(keys)), ready: make(chan struct{}, 1)}
	for i, k := range keys {
		if e, ok := d.local(k); ok {
			s.places[i] = place{Entry: e, node: d.node.ID()}
			continue
		}
		if s.missing++; k.ID != uuid.Nil {
			s.missingIDs++
		}
	}
	return s
}

// enlist has news reach the search from now on. Most end with their shallow round, and are spared the cost.
func (s *search) enlist() {
	s.enlisted = true
	for i, k := range s.keys {
		if s.places[i].node != uuid.Nil {
			continue
		}
		if e, ok := s.dir.local(k); ok {
			slot{s, i}.fill(place{Entry: e, node: s.dir.node.ID()})
		} else {
			add(s.dir.missing, k.canonical(), slot{s, i})
		}
	}
}

func (s *search) wake() {
	s.dir.wakeups++
	wait.Signal(s.ready)
}

func (s *search) firstMissing(idOnly bool) Key {
	for i, k := range s.keys {
		if s.places[i].node == uuid.Nil && (!idOnly || k.ID != uuid.Nil) {
			return k
		}
	}
	return Key{}
}

// ask begins a round: it sends the missing keys to every peer. Earlier rounds may still find them.
func (s *search) ask(deep bool) {
	s.round++
	s.open, s.busy = 0, false
	if s.missing == 0 {
		return
	}
	s.queries = slices.DeleteFunc(s.queries, func(q *query) bool { return !q.isOpen() })
	indexes, keys := make([]int, 0, s.missing), s.keys
	for i := range s.keys {
		if s.places[i].node == uuid.Nil {
			indexes = append(indexes, i)
		}
	}
	if len(indexes) < len(keys) {
		keys = make([]Key, len(indexes))
		for i, at := range indexes {
			keys[i] = s.keys[at]
		}
	}
	onAnswer := func(a answer) {
		for _, h := range a.hits {
			slot{s, indexes[h.index]}.fill(a.place(h))
		}
	}
	round := s.round
	onDone := func(busy bool) {
		if round != s.round {
			return
		}
		s.busy = s.busy || busy
		if s.open--; s.missing > 0 && (busy || s.open == 0) {
			s.wake()
		}
	}
	for _, p := range s.dir.linked() {
		queries := p.ask(keys, deep, callbacks{onAnswer, onDone})
		s.open += len(queries)
		s.queries = append(s.queries, queries...)
	}
}

func (at slot) fill(found place) {
	s, key := at.search, at.search.keys[at.index]
	switch first := s.places[at.index]; {
	case found.node == uuid.Nil:
	case s.dir.isSuperseded(found.Entry) && !found.unranked:
		if first.node == uuid.Nil {
			s.busy = true
			s.wake()
		}
	case first.node == uuid.Nil:
		s.places[at.index] = found
		if s.enlisted {
			remove(s.dir.missing, key.canonical(), at)
		}
		if key.ID != uuid.Nil {
			s.missingIDs--
		}
		if s.missing--; s.missing == 0 {
			s.wake()
		}
	case first.node != found.node && first.Epoch == found.Epoch:
		s.dir.node.Log().Warn("two nodes claim one name", "name", found.Name, "used", first.node, "ignored", found.node)
	}
}

func (s *search) finish() {
	for i := 0; s.enlisted && i < len(s.keys); i++ {
		remove(s.dir.missing, s.keys[i].canonical(), slot{s, i})
	}
	for _, q := range s.queries {
		if s.missing > 0 || len(q.to.queries) > maxLingering {
			q.abandon()
		}
	}
}
