package node

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/address"
)

// transports lists the built-in ones from the best. Any other comes after them.
var transports = []string{"pipe", "unix", "rdma", "tcp", "quic"}

// compareRoutes puts the better address first: by bandwidth where that is given, then by transport.
func compareRoutes(a, b connection.Description) int {
	rank := func(d connection.Description) uint { return uint(slices.Index(transports, d.Transport)) }
	return cmp.Or(cmp.Compare(b.Bandwidth, a.Bandwidth), cmp.Compare(rank(a), rank(b)))
}

// routes returns the addresses that can be dialled, the best first. One that doesn't parse
// is of a transport that only the other node has.
func routes(addresses []string) []connection.Description {
	var list []connection.Description
	for _, text := range addresses {
		if d, err := address.ParseTold(text); err == nil && !address.IsGroup(d) {
			if address.HasHost(d) && d.Host != "" {
				d.Interface = "" // the name of one on the other host
			}
			list = append(list, d)
		}
	}
	slices.SortStableFunc(list, compareRoutes)
	return list
}

// betterRoutes lists the peer's addresses that beat the one at which it was dialled.
// Among equals that one stays, as it may be a tunnel and the only way there.
func (p *Peer) betterRoutes() []connection.Description {
	current := p.dialled
	if !address.HasHost(current) {
		return nil
	}
	all := routes(p.Addresses())
	// The dialled address has the bandwidth of the listener that it led to.
	for _, sameHost := range []bool{true, false} {
		if i := slices.IndexFunc(all, func(d connection.Description) bool {
			return d.Transport == current.Transport && d.Port == current.Port && (d.Host == current.Host || !sameHost)
		}); i >= 0 {
			current.Bandwidth = cmp.Or(current.Bandwidth, all[i].Bandwidth)
			break
		}
	}
	return slices.DeleteFunc(all, func(d connection.Description) bool {
		ip, _ := netip.ParseAddr(d.Host)
		return !address.HasHost(d) || compareRoutes(d, current) >= 0 || ip.IsLoopback() && p.host != ""
	})
}
