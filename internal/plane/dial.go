package plane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/wire"
)

// Connect returns the peer that listens at d, which may be linked already.
func (n *Node) Connect(ctx context.Context, d connection.Description) (*Peer, error) {
	p, err := n.connect(ctx, d, uuid.Nil)
	if err != nil {
		return nil, fmt.Errorf("connect to %v: %w", d, err)
	}
	return p, nil
}

// connect is Connect, to the node with the id want if that is set.
func (n *Node) connect(caller context.Context, d connection.Description, want uuid.UUID) (*Peer, error) {
	ctx, cancel := n.bound(caller)
	defer cancel()
	for {
		p, err := n.dial(ctx, d, want)
		if errors.Is(err, errLinked) {
			// The link that won is about to come up. If it doesn't, it is one that only the other side
			// still believes in, and a later try will find it gone.
			if p = n.awaitPeer(ctx, p.ID()); p == nil && ctx.Err() == nil {
				continue
			}
			if p != nil {
				err = nil
			}
		}
		switch {
		case err == nil:
			return p, nil
		case n.ctx.Err() != nil:
			return nil, ErrClosed
		case caller.Err() != nil:
			return nil, caller.Err()
		case overdue(caller):
			return nil, context.DeadlineExceeded
		default:
			return nil, err
		}
	}
}

// overdue sees a deadline that a socket has met before the context's own timer has.
func overdue(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && !time.Now().Before(deadline)
}

// dial makes one try. With errLinked it returns a peer that holds only the other node's hello.
func (n *Node) dial(ctx context.Context, d connection.Description, want uuid.UUID) (_ *Peer, err error) {
	ctx, cancel := context.WithTimeout(ctx, n.handshakeTime())
	defer cancel()
	defer func() {
		switch {
		case err == nil || errors.Is(err, errLinked) || Hopeless(err):
		case ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded):
			err = fmt.Errorf("no answer within %v", n.handshakeTime())
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			err = errHungUp
		}
	}()
	if isWildcard(d) && d.Interface == "" {
		d.Host = loopbackHost
	}
	conn, err := connection.Dial(ctx, d.String(), n.cfg.Connection)
	if err != nil {
		return nil, dialError(err)
	}
	control := open(ctx, conn)
	defer control.drop()
	mine := n.hello()
	mine.Session = uuid.New()
	theirs, err := control.greet(mine)
	switch {
	case err != nil:
		return nil, err
	case want != uuid.Nil && theirs.Node != want:
		err = fmt.Errorf("another node, %q, listens there", theirs.Name)
	case theirs.Node == n.id:
		err = errSelf
	}
	if err != nil {
		_ = control.send(wire.Decline.Frame())
		return nil, err
	}
	p := newPeer(n, theirs)
	p.session, p.host, p.dialled = mine.Session, remoteHost(conn), d
	return p, n.propose(ctx, p, control)
}

// dialError drops the address, which the caller names.
func dialError(err error) error { return cmp.Or(errors.Unwrap(err), err) }

func (n *Node) awaitPeer(ctx context.Context, id uuid.UUID) *Peer {
	ctx, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
	defer cancel()
	for {
		n.mu.Lock()
		changed := n.changed
		n.mu.Unlock()
		if p := n.Peer(id); p != nil {
			return p
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// Reach returns the peer with that id, connecting to the first of its addresses that works.
func (n *Node) Reach(ctx context.Context, id uuid.UUID, addresses []string) (*Peer, error) {
	if p := n.Peer(id); p != nil {
		return p, nil
	}
	release, err := n.soleDialler(ctx, id)
	if err != nil {
		return nil, err
	}
	defer release()
	var errs []error
	for _, address := range addresses {
		if p := n.Peer(id); p != nil {
			return p, nil
		}
		d, err := connection.Parse(address)
		if err == nil && IsGroup(d) {
			continue
		} else if err == nil {
			var p *Peer
			if p, err = n.connect(ctx, d, id); err == nil {
				return p, nil
			}
		}
		errs = append(errs, fmt.Errorf("at %s: %w", address, err))
	}
	if len(errs) == 0 {
		return nil, fmt.Errorf("connect to node %v: it listens on no address", id)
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
