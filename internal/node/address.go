package node

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/address"
)

// Advertised lists the addresses that the node listens on. A wildcard stays one,
// for each peer to replace with the host at which it sees this node.
func (n *Node) Advertised() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	var list []string
	for _, l := range n.listeners {
		list = append(list, l.Description().String())
	}
	return append(list, n.fanout.Addresses()...)
}

// Addrs lists the node's unicast addresses, ready to be dialled.
func (n *Node) Addrs() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	var list []string
	for _, l := range n.listeners {
		list = append(list, dialable(l))
	}
	return list
}

// Addr is the first of Addrs, if any.
func (n *Node) Addr() string { return append(n.Addrs(), "")[0] }

// dialable is l's address, with a wildcard replaced by an address of this host.
func dialable(l connection.Listener) string {
	d := l.Description()
	if address.IsWildcard(d) {
		d.Host = outwardHost()
	}
	return d.String()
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

func outwardHost() string {
	addresses, _ := net.InterfaceAddrs() // without any, loopback is right
	for _, a := range addresses {
		if ip, ok := a.(*net.IPNet); ok && ip.IP.To4() != nil && ip.IP.IsGlobalUnicast() {
			return ip.IP.String()
		}
	}
	return loopbackHost
}

// defaultAddress is a free TCP port on the address that leads to the first of Join, else on loopback.
func (n *Node) defaultAddress(ctx context.Context) (connection.Description, error) {
	d := connection.Description{Transport: "tcp", Host: loopbackHost}
	// A name or a route may appear late, as when a cluster boots.
	for retry := newBackoff(n, "finding a route"); ; {
		var first error
		for _, to := range n.cfg.Join {
			if !address.HasHost(to) || address.IsWildcard(to) {
				return d, nil
			}
			// Connecting a UDP socket looks the route up, and sends nothing.
			probe, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(to.Host, "9"))
			if err == nil {
				d.Host, _, _ = net.SplitHostPort(probe.LocalAddr().String())
				return d, probe.Close()
			}
			if first == nil {
				first = fmt.Errorf("join %v: %w", to, err)
			}
		}
		if first == nil {
			return d, nil
		}
		if err := retry.wait(ctx, first); err != nil {
			return d, err
		}
	}
}
