package quic

import (
	"net"

	"golang.org/x/sys/unix"
)

// forceBuffers passes the system's cap, if the process has the privilege.
func forceBuffers(socket *net.UDPConn, size int) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, size)
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, size)
		})
	}
}
