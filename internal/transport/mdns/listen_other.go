//go:build !linux

package mdns

import (
	"net"

	"golang.org/x/net/ipv4"
)

func listen(l Link) (*ipv4.PacketConn, error) {
	conn, err := net.ListenMulticastUDP("udp4", &l.Interface, group)
	if err != nil {
		return nil, err
	}
	return ipv4.NewPacketConn(conn), nil
}

func source(Link) *ipv4.ControlMessage { return nil }
