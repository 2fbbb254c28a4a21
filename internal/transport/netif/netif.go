// Package netif knows this host's interfaces, addresses and ports, and notices when they change.
package netif

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// A NotReady error is about an interface or a route that may be there soon, as while a host boots.
type NotReady struct{ error }

func (e NotReady) Unwrap() error { return e.error }

// NotReadyf is fmt.Errorf for such an error.
func NotReadyf(format string, args ...any) error { return NotReady{fmt.Errorf(format, args...)} }

// Addresses returns at least one address of the interface with that name: IPv4 first, and link-local
// ones last. An address may stand for the name, as in Collage's configurations.
func Addresses(name string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{ip}, nil
	}
	ifi, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("interface %q: %w", name, err)
	}
	ips := Of(ifi)
	if len(ips) == 0 {
		return nil, NotReadyf("interface %q has no IP address", name)
	}
	return ips, nil
}

// Of lists an interface's addresses in the order of Addresses.
func Of(ifi *net.Interface) (ips []netip.Addr) {
	addrs, _ := ifi.Addrs() // one that has just gone has none
	for _, a := range addrs {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().IsLinkLocalUnicast() {
			ips = append(ips, prefix.Addr().WithZone(ifi.Name))
		} else if err == nil {
			ips = append(ips, prefix.Addr())
		}
	}
	rank := func(ip netip.Addr) int {
		if ip.IsLinkLocalUnicast() {
			return 1000 + ip.BitLen()
		}
		return ip.BitLen()
	}
	slices.SortStableFunc(ips, func(a, b netip.Addr) int { return rank(a) - rank(b) })
	return ips
}

// Resolve returns at least one address of a host. IPv4 is first, which is what a listener takes,
// and then the two versions take turns, so that a dialler soon tries both.
func Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip.Unmap()}, nil
	}
	found, err := net.DefaultResolver.LookupIPAddr(ctx, host)
	var v4, v6, ips []netip.Addr
	for _, a := range found {
		if ip, _ := netip.AddrFromSlice(a.IP); ip.Unmap().Is4() {
			v4 = append(v4, ip.Unmap())
		} else {
			v6 = append(v6, ip.WithZone(a.Zone))
		}
	}
	for i := range max(len(v4), len(v6)) {
		ips = slices.Concat(ips, v4[min(i, len(v4)):min(i+1, len(v4))], v6[min(i, len(v6)):min(i+1, len(v6))])
	}
	return ips, err
}

// IsLoopbackAlias reports whether host is a name, other than localhost, that leads to loopback on this
// host. Debian gives a host's own name the address 127.0.1.1, while other hosts know its true one.
func IsLoopbackAlias(host string, ip netip.Addr) bool {
	name := strings.ToLower(strings.TrimSuffix(host, "."))
	_, err := netip.ParseAddr(host)
	return err != nil && ip.IsLoopback() && !strings.Contains(name, "localhost") && name != "ip6-loopback"
}
