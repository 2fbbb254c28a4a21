//go:build unix

package udp

import (
	"net"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// listen binds to the group's own address. Package net would bind the wildcard
// instead, and so hear unicast datagrams from any interface.
func listen(group netip.AddrPort, ifi *net.Interface, exclusive bool) (*net.UDPConn, error) {
	family, port := unix.AF_INET6, int(group.Port())
	var addr unix.Sockaddr = &unix.SockaddrInet6{Addr: group.Addr().As16(), Port: port, ZoneId: uint32(ifi.Index)}
	if group.Addr().Is4() {
		family, addr = unix.AF_INET, &unix.SockaddrInet4{Addr: group.Addr().As4(), Port: port}
	}
	syscall.ForkLock.RLock()
	fd, err := unix.Socket(family, unix.SOCK_DGRAM, 0)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	file := os.NewFile(uintptr(fd), "udp")
	defer file.Close()

	// For a group's address this lets all members bind. While it is set, a "free" port
	// may be another group's, so it comes afterwards for one that is to be exclusive.
	share := func() error {
		return os.NewSyscallError("setsockopt", unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	}
	first, second := share, func() error { return os.NewSyscallError("bind", unix.Bind(fd, addr)) }
	if exclusive {
		first, second = second, first
	}
	if err := first(); err != nil {
		return nil, err
	}
	if err := second(); err != nil {
		return nil, err
	}
	conn, err := net.FilePacketConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UDPConn), nil
}

func receiveBuffer(fd uintptr) (int, error) {
	return unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF)
}
