package netif

import (
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Source is the address from which this host sends to ip. Connecting a UDP socket looks the route up, and sends nothing.
func Source(ip netip.Addr) (netip.Addr, error) {
	probe, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(ip, 9)))
	if err != nil {
		return netip.Addr{}, err
	}
	defer probe.Close()
	return probe.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap(), nil
}

// defaultSources are the addresses of the default routes. No network has the documentation's addresses.
func defaultSources() (ips []netip.Addr) {
	for _, far := range []string{"203.0.113.1", "2001:db8::1"} {
		if ip, err := Source(netip.MustParseAddr(far)); err == nil {
			ips = append(ips, ip)
		}
	}
	return ips
}

// privateBridges start the names of interfaces that lead to this host's containers and virtual machines.
var privateBridges = []string{"docker", "br-", "virbr", "lxcbr", "lxdbr", "incusbr", "podman", "cni", "flannel", "cali", "vmnet", "vboxnet"}

// Outward is the address at which another host most likely reaches this one, or loopback if it has none.
func Outward() netip.Addr {
	best, most := netip.AddrFrom4([4]byte{127, 0, 0, 1}), -1
	all, _ := net.Interfaces()
	routed := defaultSources()
	for _, ifi := range all {
		for _, ip := range Of(&ifi) {
			if score := merit(ifi, ip, slices.Contains(routed, ip)); ip.IsGlobalUnicast() && score > most {
				best, most = ip, score
			}
		}
	}
	return best
}

func merit(ifi net.Interface, ip netip.Addr, routed bool) (score int) {
	private := slices.ContainsFunc(privateBridges, func(start string) bool { return strings.HasPrefix(ifi.Name, start) })
	for _, good := range []bool{ // the weightiest first
		routed || !private,
		ifi.Flags&net.FlagRunning != 0,
		ifi.Flags&(net.FlagPointToPoint|net.FlagLoopback) == 0,
		ip.Is4(),
		routed,
	} {
		if score *= 2; good {
			score++
		}
	}
	return score
}
