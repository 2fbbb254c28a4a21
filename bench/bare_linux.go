package main

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

// offload has the kernel cut each write into datagrams of the given size.
func offload(conn *net.UDPConn, size int) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_UDP, unix.UDP_SEGMENT, size) })
	return errors.Join(closed, err)
}
