package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/transport/address"
)

// A failure is a run of dials to one node that came to nothing.
type failure struct {
	first, last time.Time
	warned      bool
}

// Reach returns the peer with that id, connecting to the best of its addresses that works.
// Its callers try again in silence, so it warns once if that keeps failing.
func (n *Node) Reach(ctx context.Context, id uuid.UUID, addresses []string) (*Peer, error) {
	if p := n.Peer(id); p != nil {
		return p, nil
	}
	began := time.Now()
	p, err := n.reach(ctx, id, addresses)
	n.mu.Lock()
	defer n.mu.Unlock()
	f := n.unreached[id]
	if delete(n.unreached, id); err == nil || n.closed {
		return p, err
	}
	if f == nil || began.Sub(f.last) > WarnAfter {
		f = &failure{first: began}
	}
	if len(n.unreached) >= MaxPeers {
		clear(n.unreached)
	}
	if n.unreached[id], f.last = f, time.Now(); !f.warned && f.last.Sub(f.first) >= WarnAfter {
		f.warned = true
		n.log.Warn("still cannot connect to a node; if it runs, check the firewall and its address", "error", err)
	}
	return nil, &fault.DialError{Addresses: addresses, Err: err}
}

func (n *Node) reach(ctx context.Context, id uuid.UUID, addresses []string) (*Peer, error) {
	if p := n.Peer(id); p != nil {
		return p, nil
	}
	release, err := n.soleDialler(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("connect to node %v at %q: %w", id, addresses, err)
	}
	defer release()
	if p := n.Peer(id); p != nil {
		return p, nil
	}
	routes := address.Routes(addresses)
	if len(routes) == 0 {
		return nil, fmt.Errorf("connect to node %v: it listens on no address that this program can dial", id)
	}
	p, errs := n.connect(ctx, id, routes)
	if p != nil {
		return p, nil
	}
	for i, d := range routes {
		errs[i] = fmt.Errorf("at %v: %w", d, errs[i])
	}
	if err := errors.Join(errs...); ctx.Err() == nil && slices.ContainsFunc(errs, func(err error) bool { return !fault.Permanent(err) }) && fault.Permanent(err) {
		// As text, since one address that can never work must not end the tries at the others.
		return nil, fmt.Errorf("connect to node %v: %s", id, err.Error())
	}
	return nil, fmt.Errorf("connect to node %v: %w", id, errors.Join(errs...))
}

// soleDialler keeps many maps from one new master from each making a connection.
func (n *Node) soleDialler(ctx context.Context, id uuid.UUID) (release func(), err error) {
	for {
		n.mu.Lock()
		other := n.dialling[id]
		if other == nil {
			n.dialling[id] = make(chan struct{})
		}
		n.mu.Unlock()
		if other == nil {
			return func() {
				n.mu.Lock()
				defer n.mu.Unlock()
				close(n.dialling[id])
				delete(n.dialling, id)
			}, nil
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
