//go:build !linux

package shm

import (
	"errors"
	"fmt"
	"net"
)

// Available reports whether this system has the transport.
const Available = false

var errLinux = fmt.Errorf("shared memory needs Linux: %w", errors.ErrUnsupported)

// A Conn is never made here.
type Conn struct{ net.Conn }

func Offer(socket *net.UnixConn, _ []byte, _ int, _ bool) (*Conn, error) {
	return nil, errors.Join(errLinux, socket.Close())
}

func Take(socket *net.UnixConn, _ []byte) (*Conn, error) {
	return nil, errors.Join(errLinux, socket.Close())
}

func (*Conn) CarriesFiles() bool            { return false }
func (*Conn) SendFile(int) error            { return errLinux }
func (*Conn) TakeFile(bool) ([]byte, error) { return nil, errLinux }
func (*Conn) TryWrite([]byte) (int, error)  { return 0, errLinux }
func PeerProcess(net.Conn) int              { return 0 }
func Forget([]byte) error                   { return errLinux }
func Unmap([]byte)                          {}
