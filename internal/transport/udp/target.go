package udp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/netif"
)

const (
	// loopbackMTU is the default there. Offload makes larger datagrams no faster, and
	// fewer of them fit a window or a socket's buffer.
	loopbackMTU = 9000

	// In connected mode, IP over InfiniBand reports an MTU of up to 65,520 that holds for unicast alone.
	// Multicast has the fabric's, which is one of these.
	infinibandMTU, largestInfinibandMTU = 2044, 4092
	infinibandAddress                   = 20 // bytes

	lookupTimeout = 5 * time.Second
)

// A target is a Description, checked against this host.
type target struct {
	group   netip.AddrPort
	ifi     *net.Interface
	own     netip.Addr // its first address, to which some systems tie a membership
	ttl     int
	payload int
}

// OnLoopback reports whether Open would use the loopback interface. It joins and sends nothing.
func OnLoopback(d connection.Description) (bool, error) {
	t, err := resolve(d)
	if err != nil {
		return false, fmt.Errorf("join %s: %w", d, err)
	}
	return isLoopback(t.ifi), nil
}

func resolve(d connection.Description) (t target, err error) {
	addr, err := groupAddr(d.Host)
	if err != nil {
		return t, err
	}
	if d.Port < 0 || d.Port > 65535 {
		return t, fmt.Errorf("port %d is not from 0 to 65535", d.Port)
	}
	if zone := addr.Zone(); zone != "" && d.Interface != "" && zone != d.Interface {
		return t, fmt.Errorf("the zone is %q, but the interface %q", zone, d.Interface)
	}
	t.group = netip.AddrPortFrom(addr.WithZone(""), uint16(d.Port))
	if t.ifi, err = findInterface(cmp.Or(d.Interface, addr.Zone()), t.group.Addr()); err != nil {
		return t, fmt.Errorf("%w; choose with ?interface= among %s", err, usableInterfaces())
	}
	t.own = append(netif.Of(t.ifi), netip.Addr{})[0]
	return t, t.setOptions(d.Options)
}

func groupAddr(host string) (netip.Addr, error) {
	if host == "" {
		return netip.Addr{}, errors.New("the multicast group's address is missing, as in rsp://239.255.42.43:4243")
	}
	addr, err := netip.ParseAddr(host)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			return addr, err
		}
		addr = addrs[0]
	}
	if addr = addr.Unmap(); !addr.IsMulticast() {
		return addr, fmt.Errorf("%s is not a multicast group, such as 239.255.42.43", addr)
	}
	return addr, nil
}

func (t *target) setOptions(query string) error {
	options, err := url.ParseQuery(query)
	if err != nil {
		return fmt.Errorf("bad options: %w", err)
	}
	number := func(name string, usual, least, most int) (int, error) {
		if !options.Has(name) {
			return usual, nil
		}
		n, err := strconv.Atoi(options.Get(name))
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%s %q is not from %d to %d, which interface %s allows",
				name, options.Get(name), least, most, t.ifi.Name)
		}
		return n, nil
	}
	if t.ttl, err = number("ttl", 1, 0, 255); err != nil {
		return err
	}
	most := maxPacket - 1
	if t.ifi.MTU > 0 { // Windows gives none for its loopback
		most = min(most, t.ifi.MTU)
	}
	usual := most
	if isLoopback(t.ifi) {
		usual = min(most, loopbackMTU)
	} else if len(t.ifi.HardwareAddr) == infinibandAddress && most > largestInfinibandMTU {
		usual, most = infinibandMTU, largestInfinibandMTU
	}
	mtu, err := number("mtu", usual, 576, most)
	t.payload = mtu - 40 - 8
	if t.group.Addr().Is4() {
		t.payload = mtu - 20 - 8
	}
	return err
}

// source is where to bind the sending socket. Unbound, it would borrow another
// interface's address for a group on loopback.
func (t *target) source() *net.UDPAddr {
	switch {
	case !isLoopback(t.ifi):
		return nil
	case t.group.Addr().Is4():
		return &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}
	}
	return &net.UDPAddr{IP: net.IPv6loopback}
}

// findInterface takes an interface's name, one of its addresses, or nothing.
func findInterface(name string, group netip.Addr) (ifi *net.Interface, err error) {
	if name == "" {
		if ifi, err = route(group); err != nil {
			return nil, netif.NotReadyf("no route to the group (%w)", err)
		}
	} else if ifi = lookupInterface(name); ifi == nil {
		return nil, fmt.Errorf("no interface %q", name)
	}
	switch {
	case ifi.Flags&net.FlagUp == 0:
		return nil, netif.NotReadyf("interface %s is down", ifi.Name)
	case !usable(ifi):
		return nil, fmt.Errorf("interface %s has no multicast", ifi.Name)
	case isLoopback(ifi) && group.Is6() && !loopbackHasIPv6:
		return nil, fmt.Errorf("interface %s carries only IPv4 groups, such as 239.255.42.43", ifi.Name)
	}
	return ifi, nil
}

func lookupInterface(name string) *net.Interface {
	all, _ := net.Interfaces()
	ip := net.ParseIP(name)
	for _, ifi := range all {
		if ifi.Name == name {
			return &ifi
		}
		if ip == nil {
			continue
		}
		addrs, _ := ifi.Addrs()
		for _, a := range addrs {
			if own, ok := a.(*net.IPNet); ok && own.IP.Equal(ip) {
				return &ifi
			}
		}
	}
	if name == "lo" { // so that one address works on every system
		for _, ifi := range all {
			if isLoopback(&ifi) {
				return &ifi
			}
		}
	}
	return nil
}

func usableInterfaces() string {
	all, _ := net.Interfaces()
	var names []string
	for _, ifi := range all {
		if usable(&ifi) {
			names = append(names, ifi.Name)
		}
	}
	return "[" + strings.Join(names, " ") + "]"
}

// Linux's loopback carries multicast without having the flag.
func usable(ifi *net.Interface) bool {
	return ifi.Flags&net.FlagUp != 0 && ifi.Flags&(net.FlagMulticast|net.FlagLoopback) != 0
}

func isLoopback(ifi *net.Interface) bool { return ifi.Flags&net.FlagLoopback != 0 }

func network(addr netip.Addr) string {
	if addr.Is4() {
		return "udp4"
	}
	return "udp6"
}
