package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/transport/address"
)

// detourTime bounds the dialling of a better transport, which a firewall may swallow.
const detourTime = 2 * time.Second

// A target is where to dial.
type target struct {
	connection.Description
	node   uuid.UUID // who must answer there; zero for a first contact, which may lead to a better address
	detour bool      // another address is known to work
}

// A betterWay ends a first contact with a node that listens on a better transport too.
type betterWay struct {
	node   uuid.UUID
	routes []connection.Description
}

func (*betterWay) Error() string { return "there is a better way to that node" }

// Connect returns the peer that listens at d, which may be linked already.
func (n *Node) Connect(ctx context.Context, d connection.Description) (*Peer, error) {
	p, err := n.connect(ctx, target{Description: d})
	if better, ok := errors.AsType[*betterWay](err); ok {
		for _, route := range better.routes {
			if p, err = n.connect(ctx, target{route, better.node, true}); err == nil {
				return p, nil
			}
			n.log.Debug("falling back to another transport", "from", route, "error", err)
		}
		p, err = n.connect(ctx, target{Description: d, node: better.node})
	}
	if err != nil {
		return nil, fmt.Errorf("connect to %v: %w", d, err)
	}
	return p, nil
}

func (n *Node) connect(caller context.Context, to target) (*Peer, error) {
	ctx, cancel := n.bound(caller)
	defer cancel()
	for {
		p, err := n.dial(ctx, to)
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
func (n *Node) dial(ctx context.Context, to target) (_ *Peer, err error) {
	d, want := to.Description, to.node
	ctx, cancel := context.WithTimeout(ctx, n.handshakeTime())
	defer cancel()
	defer func() {
		switch {
		case err == nil || errors.Is(err, errLinked) || fault.Permanent(err):
		case ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded):
			err = fmt.Errorf("no answer within %v", n.handshakeTime())
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			err = errHungUp
		}
	}()
	if address.IsWildcard(d) && d.Interface == "" {
		d.Host = loopbackHost
	}
	dialling := ctx
	if to.detour {
		var stop context.CancelFunc
		dialling, stop = context.WithTimeout(ctx, detourTime)
		defer stop()
	}
	conn, err := connection.Dial(dialling, d.String(), n.cfg.Connection)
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
	if better := p.betterRoutes(); want == uuid.Nil && len(better) > 0 && n.Peer(p.ID()) == nil {
		_ = control.send(wire.Decline.Frame())
		return nil, &betterWay{p.ID(), better}
	}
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

// Reach returns the peer with that id, connecting to the best of its addresses that works.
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
	for _, d := range address.Routes(addresses) {
		if p := n.Peer(id); p != nil {
			return p, nil
		}
		p, err := n.connect(ctx, target{Description: d, node: id})
		if err == nil {
			return p, nil
		}
		errs = append(errs, fmt.Errorf("at %v: %w", d, err))
	}
	if len(errs) == 0 {
		return nil, fmt.Errorf("connect to node %v: it listens on no address that this program can dial", id)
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
