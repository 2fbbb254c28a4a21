package directory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
)

const (
	// Peers are asked about themselves first, and one that is slow to say holds the wider search up this long.
	nearbyTime = 50 * time.Millisecond
	// A search asks again at most this often once nudges keep coming.
	slowestAsking = 100 * time.Millisecond
	// Past this many open queries, a finished search stops listening for a second claim to its name.
	lingering = 4096
)

// Found is an entry, and the link to the node that has it.
type Found struct {
	Entry
	Peer *node.Peer
}

// A search is one call of Find. Directory.mu guards it.
type search struct {
	dir     *Directory
	keys    []Key
	places  []place // a zero node means not found yet
	missing int
	queries []uint64
	nudged  bool
	ready   chan struct{}
}

type place struct {
	Entry
	node      uuid.UUID
	addresses []string
}

// A pass is one asking for all that is missing.
type pass struct {
	open int
	busy bool
}

var lookups poll.Pace

// Find locates each key and connects to its node. It waits for names to be published,
// and gives up on an id once all peers have answered.
func (d *Directory) Find(ctx context.Context, keys ...Key) ([]Found, error) {
	for _, k := range keys {
		if err := CheckName(k.Name); k.ID == uuid.Nil && err != nil {
			return nil, fmt.Errorf("a reference needs an id or a name: %w", err)
		}
	}
	for warned := false; ; {
		places, err := d.locate(ctx, keys)
		if err != nil {
			return nil, err
		}
		found, at, err := d.reach(ctx, places)
		if err == nil || node.Hopeless(err) || errors.Is(err, node.ErrClosed) {
			return found, err
		}
		if keys[at].ID != uuid.Nil {
			return nil, fmt.Errorf("%v %w within reach: %w", keys[at], fault.ErrNotFound, err)
		}
		// The name's node may just have died, and be on its way back.
		if !warned && ctx.Err() == nil {
			warned = true
			d.node.Log().Warn("cannot reach a master", "name", keys[at].Name, "error", err)
		}
		select {
		case <-time.After(slowestAsking):
		case <-ctx.Done():
			return nil, fmt.Errorf("%v %w within reach: %w (gave up: %w)", keys[at], fault.ErrNotFound, err, ctx.Err())
		}
	}
}

func (d *Directory) reach(ctx context.Context, places []place) (found []Found, failedAt int, err error) {
	found = make([]Found, len(places))
	var p *node.Peer
	for i, at := range places {
		if p == nil || p.ID() != at.node {
			if p, err = d.node.Reach(ctx, at.node, at.addresses); err != nil {
				return nil, i, err
			}
		}
		found[i] = Found{at.Entry, p}
	}
	return found, 0, nil
}

func (d *Directory) locate(ctx context.Context, keys []Key) ([]place, error) {
	s := &search{dir: d, keys: keys, places: make([]place, len(keys)), missing: len(keys), ready: make(chan struct{}, 1)}
	alarm := time.AfterFunc(nearbyTime, func() { wait.Signal(s.ready) })
	defer alarm.Stop()

	d.mu.Lock()
	defer d.mu.Unlock()
	d.searches[s] = struct{}{}
	defer s.finish()

	begin := time.Now()
	nearby := s.ask(false)
	var wide *pass // the first that went to the peers' peers, and was not turned away
	next, delay, warnAt := begin.Add(nearbyTime), time.Millisecond, begin.Add(node.WarnAfter)
	for s.missing > 0 && !d.closed {
		now := time.Now()
		if wide != nil && wide.open == 0 && wide.busy {
			wide, nearby = nil, &pass{open: 1}
		}
		wanted := wide == nil || s.nudged
		if wanted && !now.Before(next) || wide == nil && nearby.open == 0 {
			if p := s.ask(true); wide == nil {
				wide = p
			}
			next, delay = now.Add(delay), min(2*delay, slowestAsking)
			continue
		}
		if i := s.firstMissing(true); i >= 0 && wide != nil && wide.open == 0 {
			return nil, fmt.Errorf("%v %w on this node, its peers or theirs", keys[i], fault.ErrNotFound)
		}
		if !warnAt.IsZero() && !now.Before(warnAt) {
			warnAt = time.Time{}
			d.node.Log().Warn("still waiting for a master", "name", keys[s.firstMissing(false)].String(), "peers", len(d.peers(nil)))
		}
		if wanted {
			alarm.Reset(next.Sub(now))
		} else if !warnAt.IsZero() {
			alarm.Reset(warnAt.Sub(now))
		}
		d.mu.Unlock()
		err := d.node.Wait(ctx, s.ready, &lookups)
		d.mu.Lock()
		if err != nil && s.missing > 0 {
			return nil, fmt.Errorf("%v %w%s: %w", keys[s.firstMissing(false)], fault.ErrNotFound, d.isolation(), err)
		}
	}
	if d.closed {
		return nil, node.ErrClosed
	}
	return s.places, nil
}

// isolation tells a forgotten Join from a wrong name.
func (d *Directory) isolation() string {
	if len(d.peers(nil)) > 0 {
		return ""
	}
	return " (this node has no peers; see Config.Join)"
}

func (s *search) firstMissing(idOnly bool) int {
	for i, at := range s.places {
		if at.node == uuid.Nil && (!idOnly || s.keys[i].ID != uuid.Nil) {
			return i
		}
	}
	return -1
}

// ask looks for the missing keys here, and sends the rest to every peer.
func (s *search) ask(deep bool) *pass {
	d, p := s.dir, &pass{}
	s.nudged = false
	var wanted []int
	for i, k := range s.keys {
		if s.places[i].node != uuid.Nil {
			continue
		}
		if e, ok := d.local(k); ok {
			s.record(i, place{Entry: e, node: d.node.ID()})
		} else {
			wanted = append(wanted, i)
		}
	}
	peers := d.peers(nil)
	if len(peers) == 0 {
		return p
	}
	for batch := range slices.Chunk(wanted, keysPerQuery) {
		keys := make([]Key, len(batch))
		for i, at := range batch {
			keys[i] = s.keys[at]
		}
		p.open++
		s.queries = append(s.queries, d.ask(peers, keys, deep, &query{
			onAnswer: func(_ *node.Peer, a answer) {
				for _, h := range a.hits {
					s.record(batch[h.index], place{h.Entry, a.node, a.addresses})
				}
			},
			onDone: func(busy bool) {
				p.open--
				p.busy, s.nudged = p.busy || busy, s.nudged || busy
				wait.Signal(s.ready)
			},
		}))
	}
	s.queries = slices.DeleteFunc(s.queries, func(id uint64) bool { return d.queries[id] == nil })
	return p
}

func (s *search) record(i int, at place) {
	switch first := s.places[i]; {
	case at.node == uuid.Nil:
	case first.node == uuid.Nil:
		s.places[i] = at
		if s.missing--; s.missing == 0 {
			wait.Signal(s.ready)
		}
	case first.node != at.node:
		s.dir.node.Log().Warn("two nodes claim one name", "name", at.Name, "used", first.node, "ignored", at.node)
	}
}

func (s *search) finish() {
	delete(s.dir.searches, s)
	if s.missing > 0 || len(s.dir.queries) > lingering {
		for _, id := range s.queries {
			delete(s.dir.queries, id)
		}
	}
}
