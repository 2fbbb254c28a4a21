package object

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
)

// Map fills into, a pointer, with the version that ref names, and subscribes to those after it.
//
// It finds the master on this node, a peer or a peer's peer, and connects to it. It waits for a name
// to be registered and for a version to be made; if ctx ends before the name is there, the error
// matches ErrNotFound as well as the context's. An unknown ID is ErrNotFound as soon as all peers
// have answered, and a version that is no longer kept is ErrGone.
func Map(ctx context.Context, n *co.Node, ref Ref, into any, opts ...MapOption) (*Replica, error) {
	replicas, err := MapAll(ctx, n, []Request{{ref, into}}, opts...)
	if err != nil {
		return nil, err
	}
	return replicas[0], nil
}

// A Request is the arguments of one Map.
type Request struct {
	Ref  Ref
	Into any
}

// MapAll maps many objects, of any masters, in one exchange. It returns their replicas in the order
// of requests. If one fails there are none, though some values may have been filled.
func MapAll(ctx context.Context, n *co.Node, requests []Request, opts ...MapOption) ([]*Replica, error) {
	cfg, err := configure[mapFunc](opts)
	if cfg.latest && cfg.maxVersions > 0 {
		err = errors.New("a replica that skips versions (Latest) can't hold its master up (MaxVersions)")
	}
	if err != nil {
		return nil, fmt.Errorf("map: %w", err)
	}
	return serviceOf(node.Of(n)).open(ctx, "map", requests, cfg)
}

// Fetch is Map without the subscription: it makes one copy, and returns its version.
func Fetch(ctx context.Context, n *co.Node, ref Ref, into any) (Version, error) {
	replicas, err := serviceOf(node.Of(n)).open(ctx, "fetch", []Request{{ref, into}}, mapConfig{once: true})
	if err != nil {
		return 0, err
	}
	return replicas[0].Version(), replicas[0].Close()
}

func (s *service) open(ctx context.Context, verb string, requests []Request, cfg mapConfig) ([]*Replica, error) {
	for {
		replicas, err := s.prepare(ctx, verb, requests, cfg)
		if err != nil {
			return nil, err
		}
		failed, err := start(ctx, replicas, requests)
		if err == nil {
			return replicas, nil
		}
		for _, r := range replicas {
			_ = r.Close()
		}
		// A name outlives its master, but a version is one master's.
		if ref := requests[failed].Ref; !masterIsGone(err) || ref.ID != uuid.Nil || ref.Version.isNumber() {
			return nil, fmt.Errorf("%s %v: %w", verb, ref.key(), err)
		}
	}
}

// prepare checks the requests and finds their masters.
func (s *service) prepare(ctx context.Context, verb string, requests []Request, cfg mapConfig) ([]*Replica, error) {
	replicas, keys := make([]*Replica, len(requests)), make([]directory.Key, len(requests))
	for i, q := range requests {
		t, err := newTarget(q.Into, cfg.writable)
		switch {
		case q.Ref.Version == Next:
			err = errors.New("the version Next is for Sync")
		case cfg.held && (q.Ref.ID == uuid.Nil || !q.Ref.Version.isNumber()):
			err = errors.New("the option Held needs a Ref with an ID and a version's number")
		}
		if keys[i] = q.Ref.key(); err != nil {
			return nil, fmt.Errorf("%s %v: %w", verb, keys[i], err)
		}
		replicas[i] = &Replica{service: s, config: cfg, target: t, turn: newTurn(), ready: make(chan struct{}, 1)}
	}
	found, err := directory.Of(s.node).Find(ctx, keys...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", verb, err)
	}
	for i, f := range found {
		if f.Kind != directory.Object {
			return nil, fmt.Errorf("%s %v: %w: that is a %v, not an object", verb, keys[i], ErrType, f.Kind)
		}
		replicas[i].peer, replicas[i].entry = f.Peer, f.Entry
	}
	return replicas, nil
}

// start subscribes ahead of the snapshots that it applies, so that many maps cost about one round trip.
func start(ctx context.Context, replicas []*Replica, requests []Request) (failed int, err error) {
	const ahead = 4096
	for i, asked := 0, 0; i < len(replicas); i++ {
		// In batches, which share their writes.
		if asked-i <= ahead/2 {
			for ; asked < min(i+ahead, len(replicas)); asked++ {
				if err := replicas[asked].ask(ctx, requests[asked].Ref.Version); err != nil {
					return asked, err
				}
			}
		}
		if err := replicas[i].fill(ctx); err != nil {
			return i, err
		}
	}
	return 0, nil
}

func (r *Replica) ask(ctx context.Context, v Version) error {
	if err := r.peer.Room(ctx, 0); err != nil && !errors.Is(err, co.ErrPeerLost) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case v == Newest:
		v = Head
	case r.config.held:
		r.offered.version = v
	}
	if !r.config.held && r.selection() == nil {
		r.offered = r.service.cache.get(r.entry.ID)
	}
	return r.subscribe(v)
}

func (r *Replica) fill(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.applySnapshot(ctx)
}
