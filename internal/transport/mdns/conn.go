// Package mdns is as much of multicast DNS (RFC 6762) and DNS-SD (RFC 6763) as it takes to
// announce one service with a unique name, and to hear the TXT records of its kind, over IPv4.
// It sends to the group only, and only on the interface that it was given.
package mdns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/ipv4"

	"github.com/collage/collage/internal/transport/netif"
)

const (
	port      = 5353
	maxPacket = 9000
)

var group = &net.UDPAddr{IP: net.IPv4(224, 0, 0, 251), Port: port}

// A Link is an interface with one of its IPv4 addresses.
type Link struct {
	net.Interface
	IP netip.Addr
}

// Loopback reports whether the link ends at this host.
func (l Link) Loopback() bool { return l.Flags&net.FlagLoopback != 0 }

// Links returns the interfaces that have these names or addresses, or for none all that
// are fit for mDNS. With an error about a name, it still returns the others.
func Links(names []string) ([]Link, error) {
	usable, err := usableLinks()
	if err != nil {
		return nil, err
	}
	var links []Link
	add := func(l Link) {
		if !slices.ContainsFunc(links, func(have Link) bool { return have.Index == l.Index }) {
			links = append(links, l)
		}
	}
	var known []string
	for _, l := range usable {
		known = append(known, fmt.Sprintf("%s (%v)", l.Name, l.IP))
		// A point-to-point interface is mostly a tunnel to somewhere else.
		if len(names) == 0 && l.Flags&net.FlagPointToPoint == 0 {
			add(l)
		}
	}
	var late error
	for _, name := range names {
		i := slices.IndexFunc(usable, func(l Link) bool { return l.Name == name || l.IP.String() == name })
		if i >= 0 {
			add(usable[i])
			continue
		}
		failure := fmt.Errorf("no interface %q is up with IPv4 and multicast; there are: %s", name, strings.Join(known, ", "))
		if ifi, _ := net.InterfaceByName(name); ifi != nil && carriesMulticast(*ifi) {
			late = netif.NotReadyf("%w", failure)
		} else {
			err = failure
		}
	}
	if err = cmp.Or(err, late); err != nil {
		return links, err
	}
	if len(links) == 0 {
		return nil, errors.New("no interface is up with IPv4 and multicast")
	}
	return links, nil
}

func carriesMulticast(ifi net.Interface) bool {
	return ifi.Flags&(net.FlagMulticast|net.FlagLoopback) != 0
}

func usableLinks() (links []Link, err error) {
	all, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("list interfaces: %w", err)
	}
	for _, ifi := range all {
		if ifi.Flags&net.FlagUp == 0 || !carriesMulticast(ifi) {
			continue
		}
		addrs, _ := ifi.Addrs() // one that has just gone has none
		for _, a := range addrs {
			if p, err := netip.ParsePrefix(a.String()); err == nil && p.Addr().Is4() {
				links = append(links, Link{ifi, p.Addr()})
			}
		}
	}
	return links, nil
}

// A Conn is a socket in the mDNS group on one link. It shares the port with other programs.
type Conn struct {
	Link
	socket *ipv4.PacketConn
}

// Open joins the group on l.
func Open(l Link) (*Conn, error) {
	socket, err := listen(l)
	if err == nil {
		_ = socket.SetControlMessage(ipv4.FlagInterface|ipv4.FlagDst, true) // Windows has none
		err = errors.Join(socket.SetMulticastInterface(&l.Interface), socket.SetMulticastTTL(255), socket.SetMulticastLoopback(true))
		if err != nil {
			_ = socket.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open mDNS on %s: %w", l.Name, err)
	}
	return &Conn{l, socket}, nil
}

// Close leaves the group.
func (c *Conn) Close() { _ = c.socket.Close() }

// Send sends a packet to the group. A failure counts as a loss, since everything is repeated.
func (c *Conn) Send(packet []byte) {
	_ = c.socket.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = c.socket.WriteTo(packet, source(c.Link), group)
}

// A speaker is one side of the protocol, without a socket or a clock.
type speaker interface {
	hear(now time.Time, packet []byte)
	// speak returns what is to be sent now, if anything, and when to ask again.
	speak(now time.Time) (packet []byte, next time.Time)
}

func (c *Conn) run(ctx context.Context, s speaker) {
	defer context.AfterFunc(ctx, func() { _ = c.socket.SetReadDeadline(time.Now()) })()
	buffer := make([]byte, maxPacket)
	for {
		packet, next := s.speak(time.Now())
		if packet != nil {
			c.Send(packet)
		}
		// In this order, so that the deadline which ctx sets is never overwritten.
		if err := c.socket.SetReadDeadline(next); err != nil || ctx.Err() != nil {
			return
		}
		n, arrival, from, err := c.socket.ReadFrom(buffer)
		if err == nil && c.admits(arrival, from) {
			s.hear(time.Now(), buffer[:n])
		}
	}
}

// admits passes what a full mDNS peer sent to the group on this link. The one-shot queries
// from other ports want a unicast answer, which could be aimed at a third party.
func (c *Conn) admits(arrival *ipv4.ControlMessage, from net.Addr) bool {
	sender, ok := from.(*net.UDPAddr)
	return ok && sender.Port == port && (arrival == nil || arrival.IfIndex == c.Index && arrival.Dst.Equal(group.IP))
}
