package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/transport/address"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
)

// maxHandshakes bounds the accepted connections that have not yet become links.
const maxHandshakes = 1024

func (n *Node) listenAll(ctx context.Context) error {
	var addresses []connection.Description
	for _, d := range n.cfg.Listen {
		if !address.IsGroup(d) {
			addresses = append(addresses, d)
		} else if err := n.fanout.Join(ctx, d); err != nil {
			return err
		}
	}
	if len(addresses) == 0 {
		d, err := n.defaultAddress(ctx)
		if err != nil {
			return err
		}
		addresses = append(addresses, d)
	}
	for _, d := range addresses {
		if _, err := n.Listen(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

// Listen accepts peers at d, and returns the address that was bound.
func (n *Node) Listen(ctx context.Context, d connection.Description) (string, error) {
	if address.IsGroup(d) {
		return "", fmt.Errorf("listen on %v: a node joins multicast groups when it starts", d)
	}
	l, err := connection.Listen(ctx, d.String(), n.cfg.Connection)
	if err != nil {
		return "", err
	}
	n.mu.Lock()
	switch {
	case n.closed:
		err = ErrClosed
	case len(n.listeners)+len(n.fanout.Addresses()) >= wire.MaxAddresses:
		err = fmt.Errorf("listen on %v: a node has at most %d addresses", d, wire.MaxAddresses)
	default:
		n.listeners = append(slices.Clip(n.listeners), l)
		n.tasks.Go(func() { n.accept(l) })
	}
	n.mu.Unlock()
	if err != nil {
		_ = l.Close()
		return "", err
	}
	n.readvertise(n.Peers()...)
	return dialable(l), nil
}

// Unlisten stops accepting peers at d. The links that were made there stay.
func (n *Node) Unlisten(d connection.Description) error {
	n.mu.Lock()
	listeners := n.listeners
	i := slices.IndexFunc(listeners, func(l connection.Listener) bool { return l.Description() == d || dialable(l) == d.String() })
	if i >= 0 {
		n.listeners = slices.Concat(listeners[:i], listeners[i+1:])
	}
	n.mu.Unlock()
	if i < 0 {
		return fmt.Errorf("the node does not listen on %v, but on %v", d, n.Addrs())
	}
	n.readvertise(n.Peers()...)
	return listeners[i].Close()
}

// readvertise tells peers where the node listens, unless they know.
func (n *Node) readvertise(peers ...*Peer) {
	n.advertising.Lock()
	defer n.advertising.Unlock()
	addresses := n.Advertised()
	for _, p := range peers {
		if !slices.Equal(p.told, addresses) {
			p.told = addresses
			p.Urgent(wire.KindAddresses, wire.Fields{}.Texts(addresses))
		}
	}
}

func (n *Node) accept(l connection.Listener) {
	for {
		conn, err := l.Accept(n.ctx)
		switch {
		case err == nil:
			n.admit(conn)
		case n.ctx.Err() != nil || errors.Is(err, net.ErrClosed):
			return
		default: // out of descriptors, most likely, which may pass
			n.complain(l.Description().String(), err)
			_ = wait.Sleep(n.ctx, 100*time.Millisecond)
		}
	}
}

func (n *Node) admit(conn connection.Connection) {
	from := fmt.Sprint(conn.RemoteAddr())
	if n.handshakes.Add(1) > maxHandshakes {
		n.complain(from, fmt.Errorf("%d handshakes are pending", maxHandshakes))
	} else if n.Go(func() { defer n.handshakes.Add(-1); n.complain(from, n.answer(conn)) }) {
		return
	}
	n.handshakes.Add(-1)
	_ = conn.Close()
}

// complain logs a connection that did not become a link, at a rate that a port scan can't raise.
func (n *Node) complain(from string, err error) {
	const gap, burst = 100 * time.Millisecond, 20
	if err == nil || n.ctx.Err() != nil || errors.Is(err, errLinked) {
		return
	}
	now := int64(poll.Now())
	due := max(n.complaints.Load(), now)
	if errors.Is(err, io.EOF) || due-now > int64(burst*gap) {
		n.log.Debug("connection closed", "from", from, "error", err)
		return
	}
	n.complaints.Store(due + int64(gap))
	n.log.Warn("connection refused", "from", from, "error", err)
}
