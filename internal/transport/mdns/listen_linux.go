package mdns

import (
	"errors"
	"net"
	"os"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// listen binds to the group's own address. Package net would bind the wildcard, and so take
// unicast datagrams away from the system's responder.
func listen(l Link) (*ipv4.PacketConn, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	file := os.NewFile(uintptr(fd), "mdns")
	defer file.Close()
	if err := errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
		unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_MULTICAST_ALL, 0),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 1<<20), // a whole cluster answers at once
	); err != nil {
		return nil, os.NewSyscallError("setsockopt", err)
	}
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte(group.IP.To4()), Port: port}); err != nil {
		return nil, os.NewSyscallError("bind", err)
	}
	conn, err := net.FilePacketConn(file)
	if err != nil {
		return nil, err
	}
	socket := ipv4.NewPacketConn(conn)
	if err := socket.JoinGroup(&l.Interface, group); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return socket, nil
}

// source keeps a packet on loopback from borrowing another interface's address.
func source(l Link) *ipv4.ControlMessage {
	return &ipv4.ControlMessage{IfIndex: l.Index, Src: l.IP.AsSlice()}
}
