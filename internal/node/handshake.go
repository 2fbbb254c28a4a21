package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
)

// MaxPeers bounds a node's links.
const MaxPeers = 4096

var (
	errSelf   = errors.New("that address is this node's own")
	errLinked = errors.New("the two nodes have a link already")
	errHungUp = errors.New("the connection ended during the handshake")
)

func (n *Node) hello() *wire.Hello {
	return &wire.Hello{
		Features:  n.features(),
		Node:      n.id,
		Name:      n.cfg.Name,
		Labels:    n.cfg.Labels,
		Addresses: n.Advertised(),
		Timeout:   n.cfg.PeerTimeout,
		Message:   n.cfg.Limits.Message,
		Window:    n.cfg.Limits.Queue,
	}
}

// greeting is the accepting side's first bytes.
func (n *Node) greeting() []byte { return append(wire.Preamble(), n.hello().Frame()...) }

// handshakeTime bounds the setting up of a link. A short PeerTimeout is about silence
// on a running link, and must not make a busy node impossible to join.
func (n *Node) handshakeTime() time.Duration { return max(n.cfg.PeerTimeout, 2*time.Second) }

// An opening is a connection in its handshake, which is closed unless it is kept.
type opening struct {
	connection.Connection
	stop func() bool
	kept bool
	bulk connection.Connection // the link's second, if that came with it
}

func open(ctx context.Context, conn connection.Connection) *opening {
	return &opening{Connection: conn, stop: context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })}
}

func (o *opening) send(frames ...[]byte) error {
	_, err := o.Write(bytes.Join(frames, nil))
	return err
}

// greet is the dialler's exchange of hellos.
func (o *opening) greet(mine *wire.Hello) (*wire.Hello, error) {
	if err := o.send(wire.Preamble(), mine.Frame()); err != nil {
		return nil, err
	}
	return wire.ReadHello(o)
}

// turnAway lets a stranger say what it has met. Closing over unread input
// resets the connection, and on some systems the reset overtakes the answer.
func (o *opening) turnAway() {
	if o.send(wire.Preamble()) == nil && o.SetReadDeadline(time.Now().Add(100*time.Millisecond)) == nil {
		_, _ = io.CopyN(io.Discard, o, wire.MaxHello)
	}
}

func (o *opening) keep() bool {
	o.kept = o.stop()
	return o.kept
}

func (o *opening) drop() {
	if !o.kept {
		o.stop()
		_ = o.Close()
		if o.bulk != nil {
			_ = o.bulk.Close()
		}
	}
}

// decides reports whether this node settles which of two connections to other becomes their link.
func (n *Node) decides(other uuid.UUID) bool { return bytes.Compare(n.id[:], other[:]) < 0 }

// reserve makes p the node's peer for its id. The deciding side keeps a link that it has;
// the other side has been told by then that its own is dead.
func (n *Node) reserve(ctx context.Context, p *Peer) error {
	for {
		n.mu.Lock()
		old, full := n.peers[p.ID()], len(n.peers) >= MaxPeers
		if old == nil && !full {
			n.peers[p.ID()] = p
		}
		n.mu.Unlock()
		switch {
		case old == nil && full:
			return fmt.Errorf("%w: this node has %d peers", fault.ErrOverloaded, MaxPeers)
		case old == nil:
			return nil
		case !n.decides(p.ID()):
			old.Fail(errors.New("it has made a new link"))
		case old.Err() == nil:
			return errLinked
		}
		select {
		case <-old.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// establish runs the rest of a reserved peer's handshake, and starts its link or frees its place.
func (n *Node) establish(p *Peer, control *opening, rest func() (bulk connection.Connection, err error)) error {
	bulk, err := rest()
	if err == nil {
		if err = n.launch(p, control, bulk); err != nil {
			_ = bulk.Close()
		}
	}
	if err != nil {
		p.Fail(err)
		n.forget(p)
	}
	return err
}

func (n *Node) launch(p *Peer, control *opening, bulk connection.Connection) error {
	var greeting []byte
	if p.dialled == (connection.Description{}) {
		// The dialler waits for this, so both nodes know the peer by the time its Connect returns.
		greeting = n.greeting()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return ErrClosed
	}
	if !control.keep() {
		return errHungUp
	}
	p.Open(control.Connection, bulk, greeting)
	p.grouped, p.shared = n.fanout.Add(p.Link, p.tag()), control.bulk != nil
	n.joined++
	p.order = n.joined
	n.announce(Event{Peer: p})
	n.tasks.Go(p.Run)
	return nil
}

// propose is the dialler's side of a handshake whose hellos have been exchanged.
func (n *Node) propose(ctx context.Context, p *Peer, control *opening) error {
	shared, err := n.offerMemory(ctx, p, control)
	if err != nil {
		return err
	}
	control.moveTo(ctx, shared)
	ask := func() error {
		if err := control.send(wire.Proceed.Frame()); err != nil {
			return err
		}
		v, err := wire.ReadVerdict(control)
		if err == nil && v != wire.Proceed {
			return errLinked
		}
		return err
	}
	decides := n.decides(p.ID())
	if !decides {
		if err := ask(); err != nil {
			return err
		}
	}
	if err := n.reserve(ctx, p); err != nil {
		_ = control.send(wire.Decline.Frame()) // spares the other side a complaint
		return err
	}
	return n.establish(p, control, func() (connection.Connection, error) {
		if decides {
			if err := ask(); err != nil {
				return nil, err
			}
		}
		if control.bulk != nil {
			return control.bulk, awaitGreeting(ctx, control.bulk)
		}
		return n.dialBulk(ctx, p, control.Connection)
	})
}

// awaitGreeting is the dialler's side of a second connection that needs no introduction.
func awaitGreeting(ctx context.Context, conn connection.Connection) error {
	bulk := open(ctx, conn)
	defer bulk.drop()
	_, err := wire.ReadHello(bulk)
	if err == nil && !bulk.keep() {
		return errHungUp
	}
	return err
}

// A multiplexed connection, as QUIC's is, can open another stream beside itself.
type multiplexed interface {
	Sibling(ctx context.Context) (connection.Connection, error)
}

// dialBulk opens a link's second connection, to the address that the first one went to.
func (n *Node) dialBulk(ctx context.Context, p *Peer, control connection.Connection) (connection.Connection, error) {
	var conn connection.Connection
	var err error
	if streams, ok := control.(multiplexed); ok {
		conn, err = streams.Sibling(ctx)
	} else {
		conn, err = n.dialConnection(ctx, p.dialled)
	}
	if err != nil {
		return nil, err
	}
	bulk := open(ctx, conn)
	defer bulk.drop()
	mine := n.hello()
	mine.Session, mine.Bulk = p.session, true
	theirs, err := bulk.greet(mine)
	switch {
	case err != nil:
		return nil, err
	case theirs.Node != p.ID():
		return nil, fmt.Errorf("a second connection to %v reached node %q, not %v", control.Description(), theirs.Name, p)
	case !bulk.keep():
		return nil, errHungUp
	}
	return conn, nil
}

// answer is the accepting side of a handshake.
func (n *Node) answer(conn connection.Connection) (err error) {
	ctx, cancel := context.WithTimeout(n.ctx, n.handshakeTime())
	defer cancel()
	defer func() {
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = fmt.Errorf("it did not finish the handshake within %v", n.handshakeTime())
		}
	}()
	o := open(ctx, conn)
	defer o.drop()
	theirs, err := wire.ReadHello(o)
	if err != nil {
		if errors.Is(err, wire.ErrForeign) {
			o.turnAway()
		}
		return err
	}
	if theirs.Bulk {
		return n.attach(theirs, o)
	}
	if err := o.send(n.greeting()); err != nil {
		return err
	}
	asked, v, err := wire.ReadShare(o)
	if asked != nil && err == nil {
		var shared []connection.Connection
		if shared, err = n.takeMemory(ctx, theirs, asked, o); err == nil {
			o.moveTo(ctx, shared)
			v, err = wire.ReadVerdict(o)
		}
	}
	if v != wire.Proceed || theirs.Node == n.id {
		return err
	}
	p := newPeer(n, theirs)
	p.session, p.host = theirs.Session, remoteHost(conn)
	if err := n.reserve(ctx, p); errors.Is(err, errLinked) {
		return o.send(wire.Decline.Frame())
	} else if err != nil {
		return err
	}
	return n.establish(p, o, func() (connection.Connection, error) {
		if err := o.send(wire.Proceed.Frame()); err != nil || o.bulk != nil {
			return o.bulk, err
		}
		select {
		case bulk := <-p.attached:
			return bulk, nil
		case <-p.Ended():
			return nil, errLinked
		case <-ctx.Done():
			return nil, errors.New("its second connection did not come")
		}
	})
}

// attach hands a bulk connection to the handshake that waits for it.
func (n *Node) attach(theirs *wire.Hello, bulk *opening) error {
	n.mu.Lock()
	p := n.peers[theirs.Node]
	awaited := p != nil && p.order == 0 && p.session == theirs.Session
	n.mu.Unlock()
	if !awaited || !bulk.keep() {
		_ = bulk.send(n.greeting()) // tells the dialler which node it has reached
		return errors.New("it opened a second connection for a link that is not being set up")
	}
	select {
	case p.attached <- bulk.Connection:
		return nil
	case <-p.Ended():
	case <-n.ctx.Done():
	}
	return bulk.Close()
}
