package quic

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"sync/atomic"
	"syscall"

	quicgo "github.com/quic-go/quic-go"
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
