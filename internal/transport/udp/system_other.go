//go:build !linux

package udp

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/collage/collage/internal/transport/netif"
)

const loopbackHasIPv6 = true

func newFastest(in, out *net.UDPConn, group netip.AddrPort) (path, error) {
	return newPlain(in, out, group), nil
}

// tune returns the size of the receive buffer.
func tune(in, out *net.UDPConn, _ target) (buffer int, err error) {
	// The BSDs refuse a size above their limit, where Linux lowers it.
	for _, set := range []func(int) error{in.SetReadBuffer, out.SetWriteBuffer} {
		for size := wantedBuffer; size > maxPacket && set(size) != nil; {
			size /= 2
		}
	}
	err = control(in, func(fd uintptr) (err error) {
		buffer, err = receiveBuffer(fd)
		return err
	})
	return buffer, err
}

// route finds the interface by the source address that it gives.
func route(group netip.Addr) (*net.Interface, error) {
	source, err := netif.Source(group)
	if err != nil {
		return nil, err
	}
	if ifi := lookupInterface(source.WithZone("").String()); ifi != nil {
		return ifi, nil
	}
	return nil, fmt.Errorf("no interface has the address %s", source)
}
