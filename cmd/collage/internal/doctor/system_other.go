//go:build !linux

package doctor

import (
	"errors"
	"fmt"
	"net"
	"runtime"
)

// bufferLimit tries sizes, as these systems refuse one that is too large where Linux grants less.
func bufferLimit() (limit int64, command string, err error) {
	if runtime.GOOS != "windows" {
		command = fmt.Sprintf("sysctl -w kern.ipc.maxsockbuf=%d", 2*wantedBuffer)
	}
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, command, err
	}
	defer conn.Close()
	size := wantedBuffer
	for size > 0 && conn.SetReadBuffer(size) != nil {
		size /= 2
	}
	return int64(size), command, nil
}

// Only Linux has RDMA devices for these to matter to.
func lockedLimit() uint64 { return 0 }
func mayUse(string) error { return errors.ErrUnsupported }

func segmentSize(*net.TCPConn) int { return 0 }
