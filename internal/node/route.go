package node

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/address"
)

// betterRoutes lists the peer's addresses that beat the one at which it was dialled.
// Among equals that one stays, as it may be a tunnel and the only way there.
func (p *Peer) betterRoutes() []connection.Description {
	current := p.dialled
	if !address.HasHost(current) {
		return nil
	}
	all := address.Routes(p.Addresses())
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
		return !address.HasHost(d) || address.CompareRoutes(d, current) >= 0 || ip.IsLoopback() && p.host != ""
	})
}
