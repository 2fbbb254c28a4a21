package object

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/codec"
	"github.com/collage/collage/internal/directory"
	"github.com/collage/collage/internal/plane"
)

// Map fills into, a pointer, with the version that ref names, and subscribes to those after it.
//
// It finds the master on this node, a peer or a peer's peer, and connects to it. It waits for a name
// to be registered and for a version to be made; if ctx ends before the name is there, the error
// matches ErrNotFound as well as the context's. An unknown ID is ErrNotFound as soon as all peers
// have answered, and a version that is no longer kept is ErrGone.
func Map(ctx context.Context, n *co.Node, ref Ref, into any, opts ...MapOption) (*Replica, error) {
	cfg, err := configure[mapFunc](opts)
	var r *Replica
	if err == nil {
		r, err = serviceOf(plane.NodeOf(n)).open(ctx, ref, into, cfg)
	}
	if err != nil {
		return nil, fmt.Errorf("map %v: %w", ref.key(), err)
	}
	return r, nil
}

// Fetch is Map without the subscription: it makes one copy, and returns its version.
func Fetch(ctx context.Context, n *co.Node, ref Ref, into any) (Version, error) {
	r, err := serviceOf(plane.NodeOf(n)).open(ctx, ref, into, mapConfig{once: true})
	if err != nil {
		return 0, fmt.Errorf("fetch %v: %w", ref.key(), err)
	}
	return r.Version(), r.Close()
}

func (s *service) open(ctx context.Context, ref Ref, into any, cfg mapConfig) (*Replica, error) {
	plan, value, err := codec.Of(into)
	if err != nil {
		return nil, err
	}
	switch ref.Version {
	case Newest:
		ref.Version = Head
	case Next:
		return nil, errors.New("the version Next is for Sync")
	}
	for {
		found, err := directory.Of(s.node).Find(ctx, ref.key())
		if err != nil {
			return nil, err
		}
		if found[0].Kind != directory.Object {
			return nil, fmt.Errorf("%w: that is a %v, not an object", ErrType, found[0].Kind)
		}
		r := &Replica{
			service: s, peer: found[0].Peer, entry: found[0].Entry, config: cfg,
			plan: plan, value: value, turn: newTurn(), ready: make(chan struct{}, 1),
		}
		if err = r.start(ctx, ref.Version); err == nil {
			return r, nil
		}
		_ = r.Close()
		// A name outlives its master, but a version is one master's.
		if !masterIsGone(err) || ref.ID != uuid.Nil || ref.Version != Head && ref.Version != Oldest {
			return nil, err
		}
	}
}

func (r *Replica) start(ctx context.Context, v Version) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.subscribe(v); err != nil {
		return err
	}
	return r.applySnapshot(ctx)
}
