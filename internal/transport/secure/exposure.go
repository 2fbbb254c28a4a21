package secure

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// ErrExposed is matched by the refusal to use an address off this host in plaintext.
var ErrExposed = errors.New("an address off this host needs a Secret or TLS, or Insecure on a network that you trust")

// OnHost returns an error matching ErrExposed unless traffic for host stays on this
// machine. An empty host (the wildcard) or a multicast group does so only on a loopback
// interface. A name does if all its addresses are loopback ones; a failed lookup is
// returned as it is, since it may succeed later.
func OnHost(ctx context.Context, host, iface string) error {
	if host == "" {
		if isLoopback(iface) {
			return nil
		}
		return fmt.Errorf("an empty host means every interface: %w", ErrExposed)
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		if ip.IsMulticast() && isLoopback(iface) {
			return nil
		}
		return Loopback(ip)
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return err
	}
	for _, ip := range ips {
		if err := Loopback(ip); err != nil {
			return err
		}
	}
	return nil
}

// Loopback returns an error matching ErrExposed unless ip is a loopback address.
func Loopback(ip netip.Addr) error {
	switch ip = ip.Unmap(); {
	case ip.IsLoopback():
		return nil
	case ip.IsUnspecified():
		return fmt.Errorf("%s means every interface: %w", ip, ErrExposed)
	}
	return fmt.Errorf("%s is not a loopback address: %w", ip, ErrExposed)
}

// isLoopback takes an interface's name or, as Collage's configurations do, its address.
func isLoopback(iface string) bool {
	if iface == "" {
		return false
	}
	if ip, err := netip.ParseAddr(iface); err == nil {
		return ip.IsLoopback()
	}
	i, err := net.InterfaceByName(iface)
	return err == nil && i.Flags&net.FlagLoopback != 0
}
