package quic

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"sync/atomic"
	"syscall"

	quicgo "github.com/quic-go/quic-go"

	"github.com/collage/collage/internal/errno"
)

var errHidden = errors.New("the socket is hidden until its buffers are set")

// quietSocket keeps quic-go from printing a warning where the system caps socket buffers.
// quic-go reads their sizes back only if it can reach the descriptor while it sets them.
type quietSocket struct {
	*net.UDPConn
	sized atomic.Bool
}

func (s *quietSocket) SyscallConn() (syscall.RawConn, error) {
	if !s.sized.Load() {
		return nil, errHidden
	}
	return s.UDPConn.SyscallConn()
}

// WriteMsgUDP and WriteTo count it as loss when an interface, an address or a route is missing.
// quic-go would end the connection, though they may be back in a moment.
func (s *quietSocket) WriteMsgUDP(b, oob []byte, to *net.UDPAddr) (n, oobn int, err error) {
	if n, oobn, err = s.UDPConn.WriteMsgUDP(b, oob, to); mayPass(err) {
		return len(b), len(oob), nil
	}
	return n, oobn, err
}

func (s *quietSocket) WriteTo(b []byte, to net.Addr) (n int, err error) {
	if n, err = s.UDPConn.WriteTo(b, to); mayPass(err) {
		return len(b), nil
	}
	return n, err
}

// Linux says EINVAL for a source address that is gone, ENODEV for its interface, and EPERM for a firewall.
func mayPass(err error) bool {
	return err != nil && errno.Is(err, syscall.ENETUNREACH, syscall.ENETDOWN, syscall.EHOSTUNREACH, syscall.EHOSTDOWN,
		syscall.EADDRNOTAVAIL, syscall.ENODEV, syscall.ENXIO, syscall.EINVAL, syscall.ENOBUFS, syscall.EPERM)
}

func (s *quietSocket) SetReadBuffer(size int) error {
	grow(s.UDPConn.SetReadBuffer, size)
	return nil
}

// SetWriteBuffer is the second of the two that quic-go calls.
func (s *quietSocket) SetWriteBuffer(size int) error {
	grow(s.UDPConn.SetWriteBuffer, size)
	forceBuffers(s.UDPConn, size)
	s.sized.Store(true)
	return nil
}

// grow settles for less on systems that refuse a size, where Linux would cap it.
func grow(set func(int) error, size int) {
	for size >= 256<<10 && set(size) != nil {
		size /= 2
	}
}

// newTransport starts quic-go on socket. setUp, if not nil, fills in further fields.
func newTransport(socket *net.UDPConn, setUp func(*quicgo.Transport)) *quicgo.Transport {
	var key quicgo.StatelessResetKey
	_, _ = rand.Read(key[:]) // never fails
	on := func(c net.PacketConn) *quicgo.Transport {
		t := &quicgo.Transport{Conn: c, StatelessResetKey: &key}
		if setUp != nil {
			setUp(t)
		}
		return t
	}
	t := on(&quietSocket{UDPConn: socket})
	over, cancel := context.WithCancel(context.Background())
	cancel()
	// This only starts t. A later quic-go that starts in another order may warn, but works.
	if _, _, err := t.ReadNonQUICPacket(over, nil); errors.Is(err, errHidden) {
		return on(socket)
	}
	return t
}
