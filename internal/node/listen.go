package node

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/errno"
	"github.com/collage/collage/internal/transport/address"
	"github.com/collage/collage/internal/transport/netif"
	"github.com/collage/collage/internal/wait"
)

// bootTime bounds the wait, at the start, for an interface to come up or to get an address.
const bootTime = time.Minute

// A listener is replaced when the address that it was asked for comes to mean another.
type listener struct {
	connection.Listener
	asked connection.Description // zero for the default
	place string                 // the IP address that this meant when it was bound
}

func (n *Node) listenAll(ctx context.Context) error {
	var addresses []connection.Description
	for _, d := range n.cfg.Listen {
		if !address.IsGroup(d) {
			addresses = append(addresses, d)
		} else if err := n.whenReady(ctx, func() error { return n.fanout.Join(ctx, d) }); err != nil {
			return err
		}
	}
	if len(addresses) == 0 {
		addresses = append(addresses, connection.Description{})
		if err := n.awaitRoute(ctx); err != nil {
			return err
		}
	}
	for _, d := range addresses {
		if err := n.whenReady(ctx, func() error { _, err := n.Listen(ctx, d); return err }); err != nil {
			return err
		}
	}
	return nil
}

// whenReady repeats try while its interface or route is not ready.
func (n *Node) whenReady(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, bootTime)
	defer cancel()
	for first := true; ; first = false {
		err := try()
		if _, late := errors.AsType[netif.NotReady](err); !late {
			return err
		}
		if first {
			n.log.Warn("waiting for the network", "error", err)
		}
		if over := wait.Sleep(ctx, 100*time.Millisecond); over != nil {
			return fmt.Errorf("%w (gave up: %w)", err, over)
		}
	}
}

// locate says where to bind for an address that was asked for, and which IP address that means now.
// The latter is empty if it can't change.
func (n *Node) locate(ctx context.Context, asked connection.Description) (_ connection.Description, place string, err error) {
	var ips []netip.Addr
	switch _, notIP := netip.ParseAddr(asked.Host); {
	case asked == connection.Description{}:
		host, err := n.defaultHost(ctx)
		if ip, _ := netip.ParseAddr(host); !ip.IsLoopback() {
			place = host
		}
		return connection.Description{Transport: "tcp", Host: host}, place, err
	case !address.HasHost(asked) || notIP == nil || asked.Host == "localhost":
	case asked.Host != "":
		ips, _ = netif.Resolve(ctx, asked.Host) // listening names the fault
	case asked.Interface != "":
		ips, _ = netif.Addresses(asked.Interface)
	}
	if len(ips) > 0 {
		place = ips[0].String()
	}
	return asked, place, nil
}

// Listen accepts peers at d, and returns the address that was bound.
func (n *Node) Listen(ctx context.Context, asked connection.Description) (string, error) {
	if address.IsGroup(asked) {
		return "", fmt.Errorf("listen on %v: a node joins multicast groups when it starts", asked)
	}
	d, place, err := n.locate(ctx, asked)
	if err != nil {
		return "", err
	}
	bound, err := n.bind(ctx, d)
	if d.Host == "" && d.Interface != "" && errno.Is(err, syscall.EADDRNOTAVAIL) {
		err = netif.NotReadyf("%w", err) // IPv6 first makes sure that no other host has it
	}
	if err != nil {
		return "", err
	}
	l := &listener{bound, asked, place}
	if err := n.install(l, nil); err != nil {
		return "", err
	}
	if ip, _ := netip.ParseAddr(place); netif.IsLoopbackAlias(d.Host, ip) && len(n.cfg.Advertise) == 0 {
		n.log.Warn("other hosts cannot reach this node, since its host's name means loopback here; mend /etc/hosts, or listen without a host",
			"address", bound.Description(), "means", place)
	}
	if place != "" {
		n.following.Do(func() { n.Go(func() { netif.Follow(n.ctx, nil, n.moveListeners) }) })
	}
	return n.dialable(n.tell(l)[0]), nil
}

// install starts a listener, in the place of old unless that is nil. If it fails, it closes it.
func (n *Node) install(l, old *listener) (err error) {
	n.mu.Lock()
	switch i := slices.Index(n.listeners, old); {
	case n.closed, old != nil && i < 0:
		err = ErrClosed
	case old != nil:
		n.listeners = slices.Concat(n.listeners[:i], []*listener{l}, n.listeners[i+1:])
	case (len(n.listeners)+1)*max(1, len(n.cfg.Advertise))+len(n.fanout.Addresses()) > wire.MaxAddresses:
		err = fmt.Errorf("listen on %v: a node has at most %d addresses", l.Description(), wire.MaxAddresses)
	default:
		n.listeners = append(slices.Clip(n.listeners), l)
	}
	if err == nil {
		n.tasks.Go(func() { n.accept(l) })
	}
	n.mu.Unlock()
	if err != nil {
		_ = l.Close()
		return err
	}
	n.readvertise(n.Peers()...)
	return nil
}

func (n *Node) currentListeners() []*listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.listeners
}

// moveListeners follows a change of the network. A listener stays while there is no new place for it.
func (n *Node) moveListeners() (failure error) {
	for _, old := range n.currentListeners() {
		if old.place == "" {
			continue
		}
		d, place, err := n.locate(n.ctx, old.asked)
		if err != nil || place == "" || place == old.place {
			continue
		}
		d.Port = old.Description().Port
		bound, err := n.bind(n.ctx, d)
		if old.asked.Port == 0 && errno.Is(err, syscall.EADDRINUSE) {
			d.Port = 0
			bound, err = n.bind(n.ctx, d)
		}
		if err == nil {
			err = n.install(&listener{bound, old.asked, place}, old)
		}
		if err != nil {
			failure = err
			n.log.Debug("cannot move a listener yet", "error", err)
			continue
		}
		n.log.Info("listening at a new address", "address", bound.Description(), "was", old.place)
		_ = old.Close() // nothing was written to it that could be lost
	}
	return failure
}

// Unlisten stops accepting peers at d. The links that were made there stay.
func (n *Node) Unlisten(d connection.Description) error {
	listeners := n.currentListeners()
	i := slices.IndexFunc(listeners, func(l *listener) bool {
		return l.Description() == d || slices.ContainsFunc(n.tell(l), func(told connection.Description) bool { return n.dialable(told) == d.String() })
	})
	if i < 0 {
		return fmt.Errorf("the node does not listen on %v, but on [%s]", d, strings.Join(n.Addrs(), " "))
	}
	n.mu.Lock()
	n.listeners = slices.DeleteFunc(slices.Clone(n.listeners), func(l *listener) bool { return l == listeners[i] })
	n.mu.Unlock()
	n.readvertise(n.Peers()...)
	return listeners[i].Close()
}
