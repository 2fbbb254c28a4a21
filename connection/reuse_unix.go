//go:build unix

package connection

import "syscall"

// sharePort lets a listener have the port that the system picks for a dialling socket. One that retries a
// port of its own host is now and then given that very port, and would hold it for a minute after it is closed.
func sharePort(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) })
}
