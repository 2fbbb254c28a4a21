package udp

import (
	"context"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/collage/collage/internal/transport/netif"
)

// listen binds to the interface's address, as Windows refuses a group's.
func listen(group netip.AddrPort, ifi *net.Interface, _ bool) (*net.UDPConn, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		if failed := raw.Control(func(fd uintptr) {
			err = windows.SetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, windows.SO_REUSEADDR, 1)
		}); failed != nil {
			return failed
		}
		return err
	}}
	addrs, err := ifi.Addrs()
	if err != nil {
		return nil, err
	}
	for _, a := range addrs {
		own, ok := a.(*net.IPNet)
		if !ok || (own.IP.To4() != nil) != group.Addr().Is4() {
			continue
		}
		local := net.UDPAddr{IP: own.IP, Port: int(group.Port())}
		if group.Addr().Is6() && own.IP.IsLinkLocalUnicast() {
			local.Zone = ifi.Name
		}
		conn, err := config.ListenPacket(context.Background(), network(group.Addr()), local.String())
		if err != nil {
			return nil, err
		}
		return conn.(*net.UDPConn), nil
	}
	return nil, netif.NotReadyf("interface %s has no address of the group's IP version", ifi.Name)
}

func receiveBuffer(fd uintptr) (int, error) {
	return windows.GetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, windows.SO_RCVBUF)
}
