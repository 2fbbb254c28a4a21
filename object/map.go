package object

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/replication"
	"github.com/collage/collage/internal/service/replication/core"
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

// Find returns a Ref with the ID of the object, barrier or queue that has a name now. It looks where [Map] does, but
// does not wait for the name to appear: the error is ErrNotFound once all peers have answered or been lost.
func Find(ctx context.Context, n *co.Node, name string) (Ref, error) {
	found, err := directory.Of(node.Of(n)).FindNow(ctx, name)
	if err != nil {
		return Ref{}, fmt.Errorf("find: %w", err)
	}
	return Ref{ID: found.ID, Name: found.Name}, nil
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
	if cfg.fill.Strict && cfg.fill.KeepDefaults {
		err = errors.New("a replica that refuses a master without all its fields (Strict) has no use for defaults (KeepDefaults)")
	}
	if cfg.role == directory.Standby {
		if cfg.held = false; cfg.latest || cfg.writable { // it has to see the master's snapshot
			err = errors.New("a Standby holds each of the master's versions as it is, so it can't be Latest or Writable")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("map: %w", err)
	}
	return open(ctx, node.Of(n), "map", requests, cfg)
}

// Fetch is Map without the subscription: it makes one copy, and returns its version.
func Fetch(ctx context.Context, n *co.Node, ref Ref, into any) (Version, error) {
	replicas, err := open(ctx, node.Of(n), "fetch", []Request{{ref, into}}, mapConfig{once: true})
	if err != nil {
		return 0, err
	}
	return replicas[0].Version(), replicas[0].Close()
}

func open(ctx context.Context, n *node.Node, verb string, requests []Request, cfg mapConfig) ([]*Replica, error) {
	replicas, targets := make([]*Replica, len(requests)), make([]attach.Target, len(requests))
	for i, q := range requests {
		r := new(Replica)
		err := r.target.init(q.Into, cfg, (*observer)(r))
		switch {
		case q.Ref.Version == Next:
			err = errors.New("the version Next can only be given to Sync")
		case cfg.held && (q.Ref.ID == uuid.Nil || !q.Ref.Version.isNumber()):
			err = errors.New("the option Held needs a Ref with an ID and a version's number")
		}
		if err != nil {
			return nil, fmt.Errorf("%s %v: %w", verb, q.Ref.key(), err)
		}
		replicas[i], targets[i] = r, attach.Target{Key: q.Ref.key(), Numbered: q.Ref.Version.isNumber()}
	}
	failed, err := attach.Open(ctx, n, directory.Object, targets, func(masters []directory.Found) (int, error) {
		for _, r := range replicas {
			r.driver = replication.Of(n).NewReplica(&r.target, cfg.mode(), uint64(cfg.maxVersions), cfg.role)
		}
		failed, err := fill(ctx, replicas, masters, requests, cfg.held)
		for i := 0; err != nil && i < len(replicas); i++ {
			replicas[i].driver.Close()
		}
		return failed, err
	})
	switch {
	case err == nil:
		return replicas, nil
	case failed < 0:
		return nil, fmt.Errorf("%s: %w", verb, err)
	default:
		return nil, fmt.Errorf("%s %v: %w", verb, targets[failed].Key, err)
	}
}

// fill subscribes ahead of the snapshots that it applies, so that many maps cost about one round trip.
func fill(ctx context.Context, replicas []*Replica, masters []directory.Found, requests []Request, held bool) (failed int, err error) {
	const ahead = 4096
	for i, asked := 0, 0; i < len(replicas); i++ {
		// In batches, which share their writes.
		if asked-i <= ahead/2 {
			for ; asked < min(i+ahead, len(replicas)); asked++ {
				v := core.Version(requests[asked].Ref.Version)
				if v == core.Newest {
					v = core.Head
				}
				if err := replicas[asked].driver.Subscribe(ctx, masters[asked], v, held); err != nil {
					return asked, err
				}
			}
		}
		if err := replicas[i].driver.Fill(ctx); err != nil {
			return i, err
		}
	}
	return 0, nil
}
