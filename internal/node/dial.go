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
	"github.com/collage/collage/internal/wait"
)

// detourTime is how long a better transport, which a firewall may swallow, is dialled before a worse one is too.
const detourTime = 2 * time.Second

// A betterWay ends a first contact with a node that listens on a better transport too.
type betterWay struct {
	node   uuid.UUID
	routes []connection.Description
}

func (*betterWay) Error() string { return "there is a better way to that node" }

// Connect returns the peer that listens at d, which may be linked already.
func (n *Node) Connect(ctx context.Context, d connection.Description) (*Peer, error) {
	p, errs := n.connect(ctx, uuid.Nil, []connection.Description{d})
	if better, ok := errors.AsType[*betterWay](errs[0]); ok {
		if p, errs = n.connect(ctx, better.node, append(better.routes, d)); p != nil && p.dialled == d {
			n.log.Debug("falling back to another transport", "from", better.routes, "error", errors.Join(errs...))
		}
	}
	if p == nil {
		return nil, fmt.Errorf("connect to %v: %w", d, errs[len(errs)-1])
	}
	return p, nil
}

// connect links to a node by the best of its routes that works, or returns an error for each.
// The id is zero for a first contact, which may lead to a better address.
func (n *Node) connect(caller context.Context, id uuid.UUID, routes []connection.Description) (*Peer, []error) {
	ctx, cancel := n.bound(caller)
	defer cancel()
	errs := make([]error, len(routes))
	for ctx.Err() == nil && slices.Contains(errs, nil) {
		c, winner := n.contactAny(ctx, id, routes, errs)
		if c == nil {
			break
		}
		p, err := c.peer, n.link(ctx, c)
		if errors.Is(err, errLinked) {
			// The link that won is about to come up. If it doesn't, it is one that only the other side
			// still believes in, and a later try will find it gone.
			p, err = n.awaitPeer(ctx, p.ID()), nil
		}
		if errs[winner] = err; err == nil && p != nil {
			return p, errs
		}
	}
	for i, err := range errs {
		switch {
		case n.ctx.Err() != nil:
			errs[i] = ErrClosed
		case caller.Err() != nil:
			errs[i] = caller.Err()
		case overdue(caller) || err == nil:
			errs[i] = context.DeadlineExceeded
		}
	}
	return nil, errs
}

// A contact is a connection over which hellos have been exchanged. Nothing is agreed yet, so it may be dropped.
type contact struct {
	peer    *Peer
	control connection.Connection
}

func (c *contact) decline() {
	_, _ = c.control.Write(wire.Decline.Frame()) // spares the other side a complaint
	_ = c.control.Close()
}

// contactAny dials, side by side, the routes that have no error yet, and notes their errors.
func (n *Node) contactAny(ctx context.Context, id uuid.UUID, routes []connection.Description, errs []error) (*contact, int) {
	var untried []int
	for i, err := range errs {
		if err == nil {
			untried = append(untried, i)
		}
	}
	c, winner, failures := wait.Race[*contact]{
		Tries:   len(untried),
		Try:     func(ctx context.Context, i int) (*contact, error) { return n.contact(ctx, id, routes[untried[i]]) },
		Discard: (*contact).decline,
		Delay: func(i int) time.Duration {
			if address.CompareRoutes(routes[untried[i-1]], routes[untried[i]]) != 0 {
				return detourTime
			}
			return wait.Stagger
		},
	}.Run(ctx)
	for i, err := range failures {
		errs[untried[i]] = err
	}
	if winner < 0 {
		return nil, -1
	}
	return c, untried[winner]
}

// overdue sees a deadline that a socket has met before the context's own timer has.
func overdue(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && !time.Now().Before(deadline)
}

// handshaking bounds one half of a handshake. Its end puts the outcome into plain words.
func (n *Node) handshaking(ctx context.Context) (_ context.Context, end func(*error)) {
	ctx, cancel := context.WithTimeout(ctx, n.handshakeTime())
	return ctx, func(outcome *error) {
		defer cancel()
		switch err := *outcome; {
		case err == nil || errors.Is(err, errLinked) || fault.Permanent(err):
		case ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded):
			*outcome = fmt.Errorf("no answer within %v", n.handshakeTime())
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			*outcome = errHungUp
		}
	}
}

// contact dials d, where the node want must answer unless that is zero.
func (n *Node) contact(ctx context.Context, want uuid.UUID, d connection.Description) (_ *contact, err error) {
	ctx, end := n.handshaking(ctx)
	defer end(&err)
	if address.IsWildcard(d) && d.Interface == "" {
		d.Host = loopbackHost
	}
	conn, err := n.dialConnection(ctx, d)
	if err != nil {
		return nil, dialError(err)
	}
	control := open(ctx, conn)
	defer control.drop()
	mine := n.hello()
	mine.Session = uuid.New()
	theirs, err := control.greet(mine)
	if err != nil {
		return nil, err
	}
	p := newPeer(n, theirs)
	p.session, p.host, p.dialled = mine.Session, remoteHost(conn), d
	switch better := p.betterRoutes(); {
	case want != uuid.Nil && theirs.Node != want:
		err = fmt.Errorf("another node, %q, listens there", theirs.Name)
	case theirs.Node == n.id:
		err = errSelf
	case want == uuid.Nil && len(better) > 0 && n.Peer(p.ID()) == nil:
		err = &betterWay{p.ID(), better}
	case !control.keep():
		return nil, ctx.Err()
	default:
		return &contact{p, conn}, nil
	}
	_ = control.send(wire.Decline.Frame())
	return nil, err
}

// link makes a link of a contact, or closes it.
func (n *Node) link(ctx context.Context, c *contact) (err error) {
	ctx, end := n.handshaking(ctx)
	defer end(&err)
	control := open(ctx, c.control)
	defer control.drop()
	return n.propose(ctx, c.peer, control)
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
