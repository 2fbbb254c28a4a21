//go:build !unix

package connection

import "syscall"

// sharePort does nothing: Windows lets a listener have the port of a closed connection.
func sharePort(string, string, syscall.RawConn) error { return nil }
