package node

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/transport/address"
	"github.com/collage/collage/internal/transport/netif"
	"github.com/collage/collage/internal/transport/secure"
)

// Advertised lists the addresses that the node tells its peers. A wildcard stays one,
// for each peer to replace with the host at which it sees this node.
func (n *Node) Advertised() []string {
	return append(n.unicast(connection.Description.String), n.fanout.Addresses()...)
}

// Addrs lists the node's unicast addresses, ready to be dialled.
func (n *Node) Addrs() []string { return n.unicast(n.dialable) }

// Addr is the first of Addrs, if any.
func (n *Node) Addr() string { return append(n.Addrs(), "")[0] }

func (n *Node) unicast(text func(connection.Description) string) (list []string) {
	for _, l := range n.currentListeners() {
		for _, d := range n.tell(l) {
			if s := text(d); !slices.Contains(list, s) {
				list = append(list, s)
			}
		}
	}
	return list
}

// tell returns at least one address: those of Advertise that stand for l, or else its own.
func (n *Node) tell(l *listener) (list []connection.Description) {
	own := l.Description()
	for _, a := range n.cfg.Advertise {
		if address.HasHost(own) && (a.Transport == "" || a.Transport == own.Transport) {
			d := own
			d.Host, d.Port, d.Interface, d.Bandwidth = a.Host, cmp.Or(a.Port, own.Port), "", cmp.Or(a.Bandwidth, own.Bandwidth)
			list = append(list, d)
		}
	}
	if len(list) == 0 {
		list = append(list, own)
	}
	return list
}

// dialable replaces a wildcard with an address of this host: best the one from which it has joined another.
func (n *Node) dialable(d connection.Description) string {
	if !address.IsWildcard(d) {
		return d.String()
	}
	for _, p := range n.Peers() {
		if to, err := netip.ParseAddr(p.host); err == nil && slices.Contains(n.cfg.Join, p.dialled) {
			if from, err := netif.Source(to); err == nil && from.IsGlobalUnicast() {
				d.Host = from.String()
				return d.String()
			}
		}
	}
	d.Host = netif.Outward().String()
	return d.String()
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

// Addresses lists where the peer listens.
func (p *Peer) Addresses() []string {
	if newer := p.addresses.Load(); newer != nil {
		return p.Resolve(*newer)
	}
	return p.Resolve(p.Hello().Addresses)
}

// Addr is the other end of the link.
func (p *Peer) Addr() string {
	if p == p.node.self {
		return p.node.Addr()
	}
	return p.Remote().String()
}

// Resolve replaces the wildcards in addresses that p has told of with p's host.
// Where that is this host too, they stay for the next node to replace.
func (p *Peer) Resolve(addresses []string) []string {
	list := make([]string, len(addresses))
	for i, a := range addresses {
		if d, err := address.ParseTold(a); err == nil && address.IsWildcard(d) && p.host != "" {
			d.Host = p.host
			a = d.String()
		}
		list[i] = a
	}
	return list
}

// remoteHost is the IP address of conn's other end, or empty if that is on this host.
func remoteHost(conn net.Conn) string {
	at, err := netip.ParseAddrPort(fmt.Sprint(conn.RemoteAddr()))
	if ip := at.Addr().Unmap(); err == nil && !ip.IsLoopback() {
		return ip.String()
	}
	return ""
}

const loopbackHost = "127.0.0.1"

// defaultHost is where a node listens that was not told: on the address that leads to the first of Join, else
// on loopback. Where other hosts are meant to reach it at an address that it can't tell, it is the wildcard.
func (n *Node) defaultHost(ctx context.Context) (_ string, first error) {
	c := n.cfg.Connection
	exposed := c.Insecure || secure.Enabled(c.Secret, c.TLS)
	if exposed && len(n.cfg.Advertise) > 0 {
		return "", nil
	}
	for _, to := range n.cfg.Join {
		if !address.HasHost(to) || address.IsWildcard(to) {
			return loopbackHost, nil
		}
		ips, err := netif.Resolve(ctx, to.Host)
		for _, ip := range ips {
			if exposed && netif.IsLoopbackAlias(to.Host, ip) {
				return "", nil
			}
			if ip, err = netif.Source(ip); err == nil {
				return ip.String(), nil
			}
		}
		first = cmp.Or(first, fmt.Errorf("join %v: %w", to, err))
	}
	return loopbackHost, first
}

// awaitRoute waits for a name or a route that appears late, as when a cluster boots.
func (n *Node) awaitRoute(ctx context.Context) error {
	for retry := newBackoff(n, "finding a route"); ; {
		_, err := n.defaultHost(ctx)
		if err == nil {
			return nil
		}
		if err := retry.wait(ctx, err); err != nil {
			return err
		}
	}
}
