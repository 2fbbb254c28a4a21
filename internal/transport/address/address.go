// Package address interprets the addresses that nodes tell each other.
package address

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/traits"
)

// IsGroup reports whether d is a multicast group's address.
func IsGroup(d connection.Description) bool { return traits.Of(d.Transport).Group }

// HasHost reports whether d leads to a host and a port, and not to a path or a name.
func HasHost(d connection.Description) bool { return d.Path == "" }

// IsWildcard reports whether d stands for all of a host's addresses.
func IsWildcard(d connection.Description) bool {
	ip, _ := netip.ParseAddr(d.Host)
	return HasHost(d) && (d.Host == "" || ip.IsUnspecified())
}

// ParseTold parses an address that another node has told of, without the options that only a newer release knows.
func ParseTold(address string) (connection.Description, error) {
	const mostOptions = 32
	d, err := connection.Parse(address)
	base, query, _ := strings.Cut(address, "?")
	if err == nil || query == "" || strings.Count(query, "&") >= mostOptions {
		return d, err
	}
	options := slices.DeleteFunc(strings.Split(query, "&"), func(option string) bool {
		_, err := connection.Parse(base + "?" + option)
		return err != nil
	})
	return connection.Parse(base + "?" + strings.Join(options, "&"))
}
