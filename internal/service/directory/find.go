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
	"github.com/collage/collage/internal/wait"
)

// retryTime is the pause before a name whose node was out of reach is looked up again.
const retryTime = 100 * time.Millisecond

// Found is an entry, and the link to the node that has it.
type Found struct {
	Entry
	Peer *node.Peer
}

// Find locates each key and connects to its node. It waits for names to be published,
// and gives up on an id once all peers have answered.
func (d *Directory) Find(ctx context.Context, keys ...Key) ([]Found, error) {
	return d.find(ctx, keys, waitsAndWarns)
}

// Await is Find for a name that may well stay away, so it logs nothing.
func (d *Directory) Await(ctx context.Context, name string) (Found, error) {
	return d.findName(ctx, name, waitsQuietly)
}

// FindNow is Find for a name that it does not wait for.
func (d *Directory) FindNow(ctx context.Context, name string) (Found, error) {
	return d.findName(ctx, name, givesUp)
}

func (d *Directory) findName(ctx context.Context, name string, p patience) (Found, error) {
	found, err := d.find(ctx, []Key{{Name: name}}, p)
	if err != nil {
		return Found{}, err
	}
	return found[0], nil
}

func (d *Directory) find(ctx context.Context, keys []Key, patience patience) ([]Found, error) {
	for _, k := range keys {
		if err := CheckName(k.Name); k.ID == uuid.Nil && err != nil {
			return nil, fmt.Errorf("a reference needs an id or a name: %w", err)
		}
	}
	for _, p := range d.node.Peers() { // a lookup that gives up leaves its queries behind
		if err := p.Throttle(ctx); err != nil {
			return nil, err
		}
	}
	for warned, pause := patience != waitsAndWarns, time.Duration(0); ; pause = retryTime {
		places, err := d.locate(ctx, keys, patience)
		if err != nil {
			return nil, err
		}
		found, at, err := d.reach(ctx, places)
		if err == nil && d.AnySuperseded(found...) { // its node is a peer now, and answers for itself
			if err = wait.Sleep(ctx, pause); err == nil {
				continue
			}
			return nil, fmt.Errorf("%v %w: %w", keys[0], fault.ErrNotFound, err)
		}
		if err == nil || fault.Permanent(err) || errors.Is(err, node.ErrClosed) {
			return found, err
		}
		if keys[at].ID != uuid.Nil || patience == givesUp {
			return nil, fmt.Errorf("%v %w within reach: %w", keys[at], fault.ErrNotFound, err)
		}
		// The name's node may just have died, and be on its way back.
		if !warned && ctx.Err() == nil {
			warned = true
			d.node.Log().Warn("cannot reach a master", "name", keys[at].Name, "error", err)
		}
		select {
		case <-time.After(retryTime):
		case <-ctx.Done():
			return nil, fmt.Errorf("%v %w within reach: %w (gave up: %w)", keys[at], fault.ErrNotFound, err, ctx.Err())
		}
	}
}

// AnySuperseded reports whether this node knows of a higher epoch for one of their names.
func (d *Directory) AnySuperseded(found ...Found) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.claims) > 0 && slices.ContainsFunc(found, func(f Found) bool { return d.isSuperseded(f.Entry) })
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
